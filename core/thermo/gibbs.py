"""Formation free energies from 300 to 2000 K: Bartel's 2018 descriptor for solids, NIST's table for gases."""

import json
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import combinations

import numpy as np
from pymatgen.core import Element

from ..errors import KilnflowError
from ..formula import CO2, H2O, Formula
from ..reference import Phase

MIN_TEMPERATURE, MAX_TEMPERATURE = 300, 2000  # K
BOLTZMANN = 8.617333262e-5  # eV/K
CARBONATE_CORRECTION = 0.830  # eV per C atom

_GRID = range(MIN_TEMPERATURE, MAX_TEMPERATURE + 1, 100)


def check_temperatures(temperatures: Iterable[float]) -> list[float]:
    """The distinct temperatures in rising order, unless one is outside the model's range."""
    checked = sorted({float(temperature) for temperature in temperatures})
    if not checked:
        raise KilnflowError("Give at least one temperature.")
    for temperature in checked:
        if not MIN_TEMPERATURE <= temperature <= MAX_TEMPERATURE:
            raise KilnflowError(
                f"A temperature of {temperature:g} K is outside {MIN_TEMPERATURE} to {MAX_TEMPERATURE} K, "
                "the range of the free-energy model."
            )
    return checked


def check_free_energy_data(formula: Formula) -> None:
    """Refuse a formula with an element whose free energy is not tabulated."""
    if missing := [element for element in formula.elements if element not in _element_table()]:
        raise KilnflowError(f"{formula}: there are no free-energy data for {', '.join(missing)}.")


def is_carbonate(formula: Formula) -> bool:
    """The paper's test, on composition alone."""
    amounts = formula.amounts
    return "C" in amounts and amounts.get("O") == 3 * amounts["C"]


def is_hydroxide(formula: Formula) -> bool:
    """The paper's test, on composition alone."""
    amounts = formula.amounts
    return "H" in amounts and amounts.get("O") == amounts["H"]


def carbonate_correction(formula: Formula) -> float:
    """What is added to a carbonate's DFT formation energy, in eV/atom."""
    return CARBONATE_CORRECTION * formula.amounts["C"] / formula.atoms if is_carbonate(formula) else 0.0


def free_energy(phase: Phase, temperatures: Sequence[float]) -> np.ndarray:
    """Formation free energy in eV/atom at each temperature. Gases are at standard pressure."""
    formula, volume, kelvin = phase.formula, phase.volume_per_atom, np.array(temperatures, dtype=float)
    if len(formula.elements) == 1:
        return np.zeros_like(kelvin)
    if formula in (CO2, H2O):
        return np.interp(kelvin, _GRID, list(gas_table(formula).values())) / formula.atoms
    slope = -2.48e-4 * np.log(volume) - 8.94e-5 * _reduced_mass(formula) / volume
    vibrations = slope * kelvin + 0.181 * np.log(kelvin) - 0.882
    elements = sum(count * _element_energy(element, tuple(temperatures)) for element, count in formula.amounts.items())
    return phase.formation_energy_per_atom + carbonate_correction(formula) + vibrations - elements / formula.atoms


def pressure_energy(gas: Formula, pressure: float, temperatures: Sequence[float]) -> np.ndarray:
    """kT ln p for a gas at ``pressure`` bar, in eV/atom."""
    return BOLTZMANN * np.array(temperatures) * np.log(pressure) / (gas.atoms * gas.written_multiple)


def gas_table(gas: Formula) -> dict[int, float]:
    """NIST's formation free energy in eV per molecule, every 100 K."""
    return {point: _pymatgen_data("nist_gas_gf.json")[str(gas)][str(point)] for point in _GRID}


def _reduced_mass(formula: Formula) -> float:
    """In atomic mass units, averaged over pairs of elements."""
    parts = [(_mass(element), count) for element, count in formula.amounts.items()]
    total = sum((n1 + n2) * m1 * m2 / (m1 + m2) for (m1, n1), (m2, n2) in combinations(parts, 2))
    return total / ((len(parts) - 1) * formula.atoms)


@cache
def _mass(element: str) -> float:
    return float(Element(element).atomic_mass)


@lru_cache(maxsize=4096)
def _element_energy(element: str, temperatures: tuple[float, ...]) -> np.ndarray:
    return np.interp(temperatures, _GRID, _element_table()[element])


@cache
def _element_table() -> dict[str, list[float]]:
    table = _pymatgen_data("g_els.json")
    return {element: [table[str(point)][element] for point in _GRID] for element in table["300"]}


@cache
def _pymatgen_data(name: str) -> dict[str, dict[str, float]]:
    return json.loads((files("pymatgen.core") / "data" / name).read_bytes())
