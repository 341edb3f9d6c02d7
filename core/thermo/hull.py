"""The convex hull of formation energies at 0 K."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ..formula import Formula
from ..reference import Phase, Reference

_TOLERANCE = 1e-10


def count_matrix(formulas: Sequence[Formula], elements: Sequence[str]) -> np.ndarray:
    """Atoms of each element (columns) in each formula (rows)."""
    column = {element: index for index, element in enumerate(elements)}
    counts = np.zeros((len(formulas), len(elements)))
    for row, formula in zip(counts, formulas, strict=True):
        for element, count in zip(*formula, strict=True):
            row[column[element]] = count
    return counts


class Hull:
    """The lowest-energy mixtures of ``phases``, which are made of ``elements``.

    Each query is a small linear programme, so the cost stays low with many elements, where
    building every facet would not.
    """

    def __init__(self, elements: Sequence[str], phases: Sequence[Phase]) -> None:
        self.elements = list(elements)
        listed = {phase.formula: phase for phase in phases}
        corners = [Formula((element,), (1,)) for element in elements]
        self.phases = [listed.pop(corner, Phase(corner, 0.0, np.nan)) for corner in corners]
        self.phases += [phase for phase in listed.values() if phase.formation_energy_per_atom < 0]
        counts = count_matrix([phase.formula for phase in self.phases], elements)
        self._fractions = counts / counts.sum(axis=1, keepdims=True)
        self._energies = np.array([phase.formation_energy_per_atom for phase in self.phases])
        # Moves a query off every tie line, on which the simplex method could cycle.
        self._nudge = 1e-11 * np.exp(np.arange(1, len(elements) + 1) / 7)

    def without(self, formula: Formula) -> "Hull":
        """The hull of the phases that compete with ``formula``."""
        others = [phase for phase in self.phases if phase.formula != formula]
        return self if len(others) == len(self.phases) else Hull(self.elements, others)

    def decompose(self, formula: Formula) -> tuple[float, list[tuple[Phase, float]]]:
        """The hull's energy at a composition (eV/atom), and the phases there with their atom fractions."""
        composition = count_matrix([formula], self.elements)[0] / formula.atoms
        mixture, inverse = self._facet(composition)
        shares = composition @ inverse
        products = [(self.phases[i], share) for i, share in zip(mixture, shares.tolist(), strict=True) if share > 1e-8]
        return float(shares @ self._energies[mixture]), sorted(products, key=lambda product: -product[1])

    def potentials(self, composition: np.ndarray) -> np.ndarray:
        """Each element's chemical potential in eV, at these atomic fractions."""
        mixture, inverse = self._facet(composition)
        return inverse @ self._energies[mixture]

    def _facet(self, composition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The phases at the corners of the facet under a composition, and the inverse of their atomic fractions."""
        mixture = np.arange(len(self.elements))
        while True:
            inverse = np.linalg.inv(self._fractions[mixture])
            gains = self._fractions @ (inverse @ self._energies[mixture]) - self._energies
            entering = gains.argmax()
            if gains[entering] < _TOLERANCE:
                return mixture, inverse
            available = (composition + self._nudge) @ inverse
            needed = self._fractions[entering] @ inverse
            limiting = np.flatnonzero(needed > _TOLERANCE)
            mixture[limiting[(available[limiting] / needed[limiting]).argmin()]] = entering


@lru_cache(maxsize=8192)
def hull_of(reference: Reference, elements: tuple[str, ...]) -> Hull:
    """The hull of a reference's phases in one chemical system."""
    return Hull(elements, reference.phases_within(elements))


@lru_cache(maxsize=65536)
def energy_above_hull(reference: Reference, phase: Phase) -> float:
    """How far a phase lies above the reference's hull, in eV/atom; 0 on or below it."""
    hull_energy, _ = hull_of(reference, phase.formula.elements).decompose(phase.formula)
    return max(0.0, phase.formation_energy_per_atom - hull_energy)
