"""A frozen table of known phases, looked up by chemical system."""

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..errors import KilnflowError
from ..formula import MAX_ELEMENTS, Formula, chemsys, parse_formula

ENERGY_SCALE = "MP2020"  # GGA/GGA+U with the Materials Project's 2020 corrections
MAX_FORMATION_ENERGY = 20.0  # eV/atom; anything larger is in another unit


class Phase(NamedTuple):
    """The lowest-energy polymorph of a formula. A flag is None where the source does not say."""

    formula: Formula
    formation_energy_per_atom: float  # eV/atom at 0 K
    volume_per_atom: float  # Å³/atom
    energy_per_atom: float | None = None  # eV/atom; only the elements' values are used
    material_id: str | None = None
    experimental: bool | None = None
    precursor: bool | None = None


def check_energy_and_volume(where: str, energy: float | None, volume: float | None) -> tuple[float, float]:
    """Return a formation energy and a volume per atom, unless one is missing or cannot be right."""
    if energy is None or volume is None:
        missing = "formation_energy_per_atom" if energy is None else "volume_per_atom"
        raise KilnflowError(f"{where}: {missing} is missing.")
    if not abs(energy) <= MAX_FORMATION_ENERGY:
        raise KilnflowError(f"{where}: a formation energy of {energy:g} cannot be in eV/atom.")
    if not volume > 0:
        raise KilnflowError(f"{where}: the volume per atom is {volume:g}, but must be positive.")
    return energy, volume


def freeze(phases: Iterable[Phase]) -> dict[str, np.ndarray]:
    """The lowest polymorph of each formula, as columns that do not depend on the order of ``phases``."""
    lowest: dict[Formula, Phase] = {}
    for phase in sorted(phases, key=lambda p: (p.formation_energy_per_atom, p.volume_per_atom, p.material_id or "")):
        best = lowest.setdefault(phase.formula, phase)
        if phase is not best:  # a flag on any polymorph holds for the formula
            lowest[phase.formula] = best._replace(
                experimental=best.experimental or phase.experimental,
                precursor=best.precursor or phase.precursor,
            )
    rows = sorted((formula.chemsys, str(formula), *phase[1:]) for formula, phase in lowest.items())
    systems, formulas, energies, volumes, totals, ids, experimental, precursor = zip(*rows, strict=True)
    columns = {
        "chemsys": np.array(systems, dtype=bytes),
        "formula": np.array(formulas, dtype=bytes),
        "numbers": np.array([energies, volumes, totals], dtype=float).T.copy(),
        "material_id": np.array([(material_id or "").encode() for material_id in ids]),
        "flags": np.array([experimental, precursor], dtype=float).T.copy(),
    }
    digest = hashlib.sha256(b"".join(column.tobytes() for column in columns.values()))
    return columns | {"digest": np.array(digest.hexdigest()[:16])}


class Reference:
    """Known phases. ``source`` says where they came from and ``digest`` identifies their content."""

    def __init__(self, source: str, columns: Mapping[str, np.ndarray]) -> None:
        self.source = source
        self.digest = str(columns["digest"])
        self._columns = columns
        self._systems: dict[str, list[Phase]] = {}

    @classmethod
    def from_phases(cls, phases: Iterable[Phase], source: str = "custom") -> "Reference":
        return cls(source, freeze(phases))

    def __len__(self) -> int:
        return len(self._columns["formula"])

    @cached_property
    def flags_experimental(self) -> bool:
        return not np.isnan(self._columns["flags"][:, 0]).all()

    @cached_property
    def systems(self) -> list[tuple[str, ...]]:
        """The elements of each chemical system that has a phase."""
        return [tuple(name.decode().split("-")) for name in np.unique(self._columns["chemsys"])]

    def phases_of(self, system: str) -> list[Phase]:
        """The phases that have exactly the elements of ``system``, as `chemsys` names it."""
        if system not in self._systems:
            names = self._columns["chemsys"]
            rows = range(names.searchsorted(system.encode()), names.searchsorted(system.encode(), "right"))
            self._systems[system] = [self._phase(row) for row in rows]
        return self._systems[system]

    def phases_within(self, elements: Iterable[str]) -> list[Phase]:
        """The phases made only of ``elements``."""
        ordered = sorted(set(elements))
        subsets = (subset for size in range(len(ordered)) for subset in combinations(ordered, size + 1))
        return [phase for subset in subsets for phase in self.phases_of(chemsys(subset))]

    def get(self, formula: Formula) -> Phase | None:
        return next((phase for phase in self.phases_of(formula.chemsys) if phase.formula == formula), None)

    def check_elements(self, elements: Iterable[str]) -> None:
        """Refuse a system for which no hull can be built."""
        elements = list(elements)
        if len(elements) > MAX_ELEMENTS:
            raise KilnflowError(f"{chemsys(elements)} has more than {MAX_ELEMENTS} elements.")
        if missing := [element for element in elements if not self.phases_of(element)]:
            raise KilnflowError(
                f'{chemsys(elements)}: reference "{self.source}" has no entry for elemental '
                f"{', '.join(missing)}, so no hull can be built. Use another reference or drop the system."
            )

    def elemental_energy(self, formula: Formula) -> float:
        """The energy of a formula's unreacted elements in eV/atom, from which formation energies count."""
        self.check_elements(formula.elements)
        total = 0.0
        for element, count in formula.amounts.items():
            (phase,) = self.phases_of(element)
            if phase.energy_per_atom is None:
                raise KilnflowError(
                    f'Reference "{self.source}" has no energy_per_atom for {element}, so relaxed energies '
                    "cannot become formation energies. Add it to the element's row or use another reference."
                )
            total += count * (phase.energy_per_atom - phase.formation_energy_per_atom)
        return total / formula.atoms

    def _phase(self, row: int) -> Phase:
        energy, volume, total = self._columns["numbers"][row].tolist()
        experimental, precursor = (None if np.isnan(flag) else bool(flag) for flag in self._columns["flags"][row])
        return Phase(
            parse_formula(self._columns["formula"][row].decode()),
            energy,
            volume,
            energy_per_atom=None if np.isnan(total) else total,
            material_id=self._columns["material_id"][row].decode() or None,
            experimental=experimental,
            precursor=precursor,
        )
