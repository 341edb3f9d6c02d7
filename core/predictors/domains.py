"""Inputs on which the published models' scores would mean nothing."""

from ..crystal import Crystal
from ..formula import ATOMIC_NUMBERS, Formula
from ..neighbours import find_pairs
from ..relaxation.geometry import cell_problem

MIN_DISTANCE = 0.5  # Å; H2 has 0.74

BEYOND_PLUTONIUM = frozenset(symbol for symbol, number in ATOMIC_NUMBERS.items() if number > 94)
NOT_IN_MATERIALS_PROJECT = BEYOND_PLUTONIUM | {"Po", "At", "Rn", "Fr", "Ra"}


def untrained_element(model: str, formula: Formula, absent: frozenset[str]) -> str | None:
    """A reason, if ``formula`` has one of the elements that were ``absent`` from a model's training."""
    if absent.isdisjoint(formula.elements):
        return None
    return f"{model} was not trained on {', '.join(sorted(absent.intersection(formula.elements)))}."


def not_a_crystal(crystal: Crystal) -> str | None:
    """Why no structure model should be asked about this cell, or None."""
    if problem := cell_problem(crystal):
        return problem
    overlaps = find_pairs(crystal, MIN_DISTANCE).distances
    return f"Two atoms are only {overlaps.min():.2f} Å apart." if len(overlaps) else None
