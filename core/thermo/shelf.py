"""Which known phases may serve as precursors."""

import json
from contextlib import suppress
from functools import cache
from importlib.resources import files

from pymatgen.core import Element

from ..errors import KilnflowError
from ..formula import O2, Formula, parse_formula
from ..reference import Phase, Reference
from .gibbs import is_carbonate, is_hydroxide
from .hull import energy_above_hull

# eV/atom. Text-mined lists hold parsing artefacts, such as NbO3, that match high-energy entries
# and give routes which look excellent and do not exist.
MAX_PRECURSOR_ENERGY_ABOVE_HULL = 0.05


def on_shelf(phase: Phase, reference: Reference) -> bool:
    """Whether a phase is near the hull and the reference flags it, or, with no flags, it is a usual reagent."""
    listed = _is_usual_reagent(phase) if phase.precursor is None else phase.precursor
    return listed and energy_above_hull(reference, phase) <= MAX_PRECURSOR_ENERGY_ABOVE_HULL


def _is_usual_reagent(phase: Phase) -> bool:
    formula = phase.formula
    if formula == O2 or formula in _purchasable():
        return True
    return phase.experimental is not False and _is_oxide_carbonate_or_hydroxide(formula)


def _is_oxide_carbonate_or_hydroxide(formula: Formula) -> bool:
    """Of one other element. Its charge must make sense, which rules out SrO10 (a hydrate filed without H) and LaHO."""
    amounts = formula.amounts
    if "O" not in amounts or len(amounts) not in (2, 3):
        return False
    cation = formula.elements[0]
    oxygen_per_cation, charges = amounts["O"] / amounts[cation], Element(cation).common_oxidation_states
    if len(amounts) == 2:
        return oxygen_per_cation <= max([2, *(state / 2 for state in Element(cation).oxidation_states)])
    if is_carbonate(formula):
        return 2 * amounts["C"] / amounts[cation] in charges
    return is_hydroxide(formula) and oxygen_per_cation in charges


@cache
def _purchasable() -> frozenset[Formula]:
    """reaction-network's list of commercial precursors, one entry of which is not a formula."""
    formulas = set()
    for text in json.loads((files("rxn_network") / "data" / "available_precursors.json").read_bytes()):
        with suppress(KilnflowError):
            formulas.add(parse_formula(text))
    return frozenset(formulas)
