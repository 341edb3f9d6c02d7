"""Known oxides with a formula's amounts and other cations, as BaTiO3 is to SrZrO3."""

from collections import defaultdict
from functools import cache, lru_cache

import numpy as np

from ..formula import ATOMIC_NUMBERS, Formula
from ..predictors.compositions import PROPERTIES, element_properties
from ..reference import Phase, Reference
from ..thermo.hull import energy_above_hull
from .domain import known_ternary_systems

# How much of each property makes two elements unlike.
_SCALES = {"mendeleev": 12.0, "electronegativity": 0.4, "radius": 0.2, "lowest": 2.0, "highest": 1.5}
CLOSEST = 4  # analogues whose stability is looked at
MAX_ENERGY = 0.3  # eV/atom above the hull; any more says no more

_Family = tuple[list[Phase], np.ndarray, np.ndarray]  # phases, their two cations, and whether they were made


def analogue_features(formula: Formula, reference: Reference) -> list[float]:
    """How many there are and how alike, among all and among the experimental; and how stable the closest are."""
    phases, cations, made = _families(reference).get(formula.counts, ([], np.zeros((0, 2), int), np.zeros(0)))
    first, second = (ATOMIC_NUMBERS[element] for element in formula.elements[:2])
    distances = _unlikeness()[first, cations[:, 0]] + _unlikeness()[second, cations[:, 1]]
    itself = (cations == (first, second)).all(axis=1)
    if formula.counts[0] == formula.counts[1]:
        itself |= (cations == (second, first)).all(axis=1)
    likeness = np.exp(-distances) * ~itself
    features = [np.log1p(np.count_nonzero(likeness * made))]
    for weights in (likeness, likeness * made):
        features += [np.log(1e-2 + weights.sum()), np.log(1e-3 + (weights**2).sum()), weights.max(initial=0)]
    closest = [index for index in np.argsort(-likeness, kind="stable")[:CLOSEST] if likeness[index]]
    energies = [min(energy_above_hull(reference, phases[index]), MAX_ENERGY) for index in closest]
    return [*features, (likeness[closest] @ energies + 0.02 * MAX_ENERGY / 2) / (likeness[closest].sum() + 0.02)]


@cache
def _unlikeness() -> np.ndarray:
    """Between each two elements, by atomic number."""
    points = element_properties()[:, [*map(PROPERTIES.index, _SCALES)]] / [*_SCALES.values()]
    return np.linalg.norm(points[:, None] - points, axis=2)


@lru_cache(maxsize=4)
def _families(reference: Reference) -> dict[tuple[int, ...], _Family]:
    """The ternary oxides by their amounts, each under both orders of its cations."""
    members = defaultdict(list)
    for system in known_ternary_systems(reference):
        for phase in reference.phases_of(system):
            (a, b, oxygen), numbers = phase.formula.counts, [ATOMIC_NUMBERS[e] for e in phase.formula.elements[:2]]
            members[a, b, oxygen].append((phase, numbers, bool(phase.experimental)))
            members[b, a, oxygen].append((phase, numbers[::-1], bool(phase.experimental)))
    families: dict[tuple[int, ...], _Family] = {}
    for counts, rows in members.items():
        phases, cations, made = zip(*rows, strict=True)
        families[counts] = list(phases), np.array(cations), np.array(made)
    return families
