"""What `kiln` knows of a formula. The reference's own entry for it is hidden from every feature.

None uses the reference's volumes, which differ far more between references than their energies do.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product

import numpy as np
from pymatgen.core import Element

from ..formula import Formula, chemsys
from ..predictors.compositions import Table, atomic_fractions, chemistry_features
from ..reference import Reference
from ..thermo.hull import Hull, count_matrix, hull_of
from .analogues import analogue_features
from .domain import HALOGENS
from .imagined import Mixture, competing_mixture

NEIGHBOURHOODS = (0.06, 0.2)  # in atomic fraction
SOFTNESS = 0.05  # eV/atom above the hull, over which a neighbour fades


def describe(formulas: Sequence[Formula], reference: Reference) -> tuple[np.ndarray, list[Mixture]]:
    """A row of features for each formula, its atomic fractions first, and the mixture that it competes with."""
    mixtures = [competing_mixture(formula, reference) for formula in formulas]
    rows = [
        [
            *_hull_features(formula, mixture, reference),
            *_charge_features(formula),
            *analogue_features(formula, reference),
        ]
        for formula, mixture in zip(formulas, mixtures, strict=True)
    ]
    return np.hstack(
        [atomic_fractions(formulas), rows, chemistry_features(Table.of(formulas))], dtype=np.float32
    ), mixtures


def _hull_features(formula: Formula, mixture: Mixture, reference: Reference) -> list[float]:
    composition = np.array(formula.counts) / formula.atoms
    potentials = hull_of(reference, formula.elements).without(formula).potentials(composition)
    binaries, oxides = _binary_oxides(reference, formula.elements)
    simple = binaries.potentials(composition)
    features = [mixture.energy, (potentials - simple) @ composition]
    features += [*potentials[[0, -2, -1]], *(potentials - simple)[[0, -2, -1]], len(mixture.products)]

    shares = np.zeros(6)  # of O2, a metal or alloy, binary oxides, mixed oxides, phases never made, and the largest
    for phase, share in mixture.products:
        elements = phase.formula.elements
        shares[1 if "O" not in elements else 0 if len(elements) == 1 else min(len(elements), 3)] += share
        shares[4] += share * (phase.experimental is False)
    shares[5] = mixture.products[0][1]
    oxygen_excess = composition[-1] - composition[:-1] @ oxides[:, 0]
    features += [*shares, oxygen_excess, abs(oxygen_excess), *oxides[[0, -1]].ravel()]

    others = [phase for phase in reference.phases_of(formula.chemsys) if phase.formula != formula]
    counts = count_matrix([phase.formula for phase in others], formula.elements)
    fractions = counts / counts.sum(axis=1, keepdims=True)
    heights = np.array([phase.formation_energy_per_atom for phase in others]) - fractions @ potentials
    distances, made = abs(fractions - composition).sum(axis=1) / 2, np.array([bool(p.experimental) for p in others])
    features += [np.log1p(len(others)), np.log1p(made.sum()), distances[heights < 1e-6].min(initial=1)]
    for width in NEIGHBOURHOODS:
        near = np.exp(-((distances / width) ** 2))
        features += [np.log1p(near @ made), np.log1p(near @ np.exp(-heights.clip(0) / SOFTNESS))]
        features += [(near @ heights.clip(0, 0.3) + 0.01) / (near.sum() + 0.1)]
    return features


@lru_cache(maxsize=4096)
def _binary_oxides(reference: Reference, elements: tuple[str, ...]) -> tuple[Hull, np.ndarray]:
    """The hull with no mixed oxide; and of each cation's deepest oxide, O per cation and eV/atom."""
    deepest = []
    for cation in elements[:-1]:
        oxides = [*reference.phases_of(chemsys([cation, "O"])), *reference.phases_of(cation)]
        best = min(oxides, key=lambda phase: phase.formation_energy_per_atom)
        amounts = best.formula.amounts
        deepest.append([amounts.get("O", 0) / amounts[cation], best.formation_energy_per_atom])
    simple = [
        p for p in hull_of(reference, elements).phases if len(p.formula.elements) < 3 or "O" not in p.formula.elements
    ]
    return Hull(elements, simple), np.array(deepest)


def _charge_features(formula: Formula) -> list[float]:
    """Charge per atom that is left over under the cations' usual oxidation states, and under any that are known."""
    features = []
    for states in _state_combinations(formula.elements[:-1]):
        charges = (states @ formula.counts[:-1] - 2 * formula.counts[-1]) / formula.atoms
        nearest = charges[abs(charges).argmin()]
        features += [nearest, abs(nearest), nearest == 0, max(charges.min(), 0), min(charges.max(), 0)]
    return features


@cache
def _state_combinations(cations: tuple[str, ...]) -> list[np.ndarray]:
    def states(cation: str, kind: str) -> list[int]:
        return [state for state in getattr(Element(cation), kind) if state > 0 or cation in HALOGENS] or [3]

    def combined(kind: str) -> np.ndarray:
        return np.array([*product(*(states(cation, kind) for cation in cations))])

    return [combined("common_oxidation_states"), combined("icsd_oxidation_states")]
