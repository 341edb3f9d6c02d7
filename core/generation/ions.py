"""Charges and radii for a point-charge model of any formula."""

import warnings
from typing import NamedTuple

import numpy as np
from ase.data import covalent_radii
from pymatgen.core import Composition, Element

from ..formula import Formula

PACKING_FRACTION = 0.56  # typical of oxides, with crystal radii
DEFAULT_RADIUS = 1.0  # Å
PROTON_RADIUS = -0.2  # Å; it sits inside its anion
MAX_ATOMS_FOR_GUESS, MAX_ELEMENTS_FOR_GUESS = 30, 4  # pymatgen's search over oxidation states grows steeply


class Ions(NamedTuple):
    """One entry for each of the formula's elements."""

    charges: np.ndarray  # e; neutral overall, and fractions are fine
    radii: np.ndarray  # Å
    volume_per_atom: float  # Å³, an estimate

    @property
    def clearance(self) -> np.ndarray:
        """The least distance in Å between two kinds of atom in a random start."""
        contact, anion = np.add.outer(self.radii, self.radii), self.charges < 0
        both_cations = np.outer(~anion, ~anion) & anion.any()
        return np.where(both_cations, np.clip(2 * contact + 1.5, 1.5, np.maximum(2.4, contact)), 0.78 * contact)


def assign_ions(formula: Formula) -> Ions:
    elements = [Element(symbol) for symbol in formula.elements]
    counts = np.array(formula.counts)
    if len(elements) > 1 and _lowest_state(elements[-1]) < 0:
        charges = _guessed_charges(formula, elements) or _scaled_charges(elements, counts)
        radii = np.array([_radius(element, charge) for element, charge in zip(elements, charges, strict=True)])
        packing = PACKING_FRACTION
    else:  # an alloy or an element: uncharged spheres, close-packed
        charges, radii, packing = (
            [0.0] * len(elements),
            covalent_radii[[element.Z for element in elements]],
            0.7,
        )
    return Ions(
        np.array(charges, dtype=float),
        radii,
        float(4 / 3 * np.pi * (counts @ radii**3) / formula.atoms / packing),
    )


def _lowest_state(element: Element) -> int:
    return min(element.common_oxidation_states, default=0)


def _guessed_charges(formula: Formula, elements: list[Element]) -> list[float] | None:
    """pymatgen's likeliest states, if they give the most electronegative element its usual one."""
    if formula.atoms > MAX_ATOMS_FOR_GUESS or len(elements) > MAX_ELEMENTS_FOR_GUESS:
        return None
    with warnings.catch_warnings(action="ignore"):
        guesses = Composition(formula.amounts).oxi_state_guesses()
    if guesses and guesses[0][elements[-1].symbol] == _lowest_state(elements[-1]):
        return [guesses[0][element.symbol] for element in elements]
    return None


def _scaled_charges(elements: list[Element], counts: np.ndarray) -> list[float]:
    """Anions at their usual charge and cations at their highest common one; the larger side is scaled down."""
    states = np.array([max([1, *element.common_oxidation_states]) for element in elements], dtype=float)
    for index, element in enumerate(elements[1:], start=1):
        if element is elements[-1] or element.is_halogen or element.symbol == "O":
            states[index] = _lowest_state(element)
    cations = states > 0
    excess = -(counts @ (states * cations)) / (counts @ (states * ~cations))
    if excess > 1:
        states[cations] *= 1 / excess
    else:
        states[~cations] *= excess
    return states.tolist()


def _radius(element: Element, charge: float) -> float:
    if element.symbol == "H" and charge > 0:
        return PROTON_RADIUS
    states = [state for state in element.ionic_radii if state * charge > 0]
    if not states:
        return DEFAULT_RADIUS if charge > 0 else float(covalent_radii[element.Z]) + 0.6 * (charge < 0)
    return float(element.ionic_radii[min(states, key=lambda state: abs(state - charge))])
