"""A pair potential for one formula, which starts as a point-charge model and learns from the real potential.

Each pair of elements has its own mix of a hard core, a Coulomb term, a Born repulsion and Gaussian bumps.
The mix is linear, so each force call of the search adds rows to one ridge regression. That teaches it bond
lengths, density and O-O bonds, without which point charges rank structures badly.
"""

import numpy as np
from scipy.special import erfc

from ..crystal import Crystal
from ..jit import compiled
from ..neighbours import search_pairs
from ..relaxation.potential import Evaluation
from .ions import Ions
from .pair_relaxation import CUTOFF, KNOTS

COULOMB = 14.4  # eV Å
DAMPING = 0.3  # 1/Å
SOFTNESS = 0.32  # Å
BUMP_WIDTH = 0.35  # Å
BUMP_CENTRES = np.arange(1.0, 5.6, BUMP_WIDTH)

# For core, Coulomb, Born and each bump: its share before any learning, and how firmly it is held there.
PRIOR = np.array([1.0, 1.0, 1.0, *np.zeros_like(BUMP_CENTRES)])
FIRMNESS = np.array([1e9, 1.0, 3.0, *np.full_like(BUMP_CENTRES, 0.3)])
ENERGY_WEIGHT, VIRIAL_WEIGHT = 10.0, 0.5  # per atom, beside forces
RELEVANT_ENERGY = 0.5  # eV/atom above the lowest seen, where a structure counts half
EXPLORATION = 0.3  # of the fit's uncertainty, added as noise

_SPACING = CUTOFF**2 / KNOTS


class Surrogate:
    def __init__(self, ions: Ions, elements: np.ndarray) -> None:
        first, second = np.triu_indices(len(elements))
        self._pair_type = np.zeros((elements.max() + 1,) * 2, np.int64)  # by atomic numbers
        for a, b in ((first, second), (second, first)):
            self._pair_type[elements[a], elements[b]] = np.arange(len(first))
        self._types_by_kind = self._pair_type[np.ix_(elements, elements)]
        self._terms = _terms(ions.charges[first] * ions.charges[second], ions.radii[first] + ions.radii[second])
        self._samples: list[tuple[float, np.ndarray]] = []

    def learn(self, crystal: Crystal, evaluation: Evaluation) -> None:
        atoms, pairs = len(crystal), search_pairs(crystal.lattice, crystal.positions, CUTOFF)
        rows = _design_rows(crystal.numbers, self._pair_type, self._terms, *pairs)
        constant = atoms * (np.arange(len(rows)) == 0)
        targets = np.concatenate([[evaluation.energy], -evaluation.forces.ravel(), evaluation.virial.ravel()])
        weights = np.repeat([ENERGY_WEIGHT / atoms, atoms**-0.5, VIRIAL_WEIGHT / atoms], [1, 3 * atoms, 9])
        self._samples.append((evaluation.energy / atoms, np.column_stack([rows, constant, targets]) * weights[:, None]))

    def draw_table(self, rng: np.random.Generator) -> np.ndarray:
        """A table for `minimise`. It is drawn from around the fit, so that rounds differ where it is unsure."""
        mix = np.tile(PRIOR, len(self._terms))
        if self._samples:
            lowest = min(energy for energy, _ in self._samples)
            system = np.concatenate(
                [rows / (1 + (energy - lowest) / RELEVANT_ENERGY) for energy, rows in self._samples]
            )
            design, targets = system[:, :-1], system[:, -1]
            firmness = np.append(np.tile(FIRMNESS, len(self._terms)), 0)
            precision = design.T @ design + np.diag(firmness)
            noise = EXPLORATION * np.linalg.cholesky(precision) @ rng.standard_normal(len(firmness))
            mix = np.linalg.solve(precision, design.T @ targets + firmness * np.append(mix, 0) + noise)[:-1]
        return np.einsum("pkvt,pt->pkv", self._terms, mix.reshape(len(self._terms), -1).astype(np.float32))[
            self._types_by_kind
        ]


def _terms(charge_products: np.ndarray, radius_sums: np.ndarray) -> np.ndarray:
    """By pair type, knot, then eV and its derivative by the squared distance, then term."""
    d = np.sqrt(np.maximum(_SPACING * np.arange(KNOTS + 2), 0.25))
    product, contact = COULOMB * charge_products[:, None], 0.95 * np.maximum(radius_sums[:, None], 1.0)
    damped = erfc(DAMPING * d) / d
    coulomb = damped - (damped[KNOTS + 1] - damped[KNOTS]) / (d[KNOTS + 1] - d[KNOTS]) * (d - CUTOFF)  # shifted force
    # Between unlike charges, the repulsion balances the attraction near contact.
    born = np.where(product < 0, -0.42 * product * SOFTNESS / contact**2, 0.15) * np.exp((contact - d) / SOFTNESS)
    core = (np.minimum(1.1, 0.65 * contact) / d) ** 12
    bumps = np.exp(-(((d - BUMP_CENTRES[:, None]) / BUMP_WIDTH) ** 2))
    values = np.stack(np.broadcast_arrays(core, product * coulomb, born, *bumps), axis=-1)
    values = np.stack([values - values[:, KNOTS, None], np.gradient(values, _SPACING, axis=1)], axis=2)
    return np.where(np.abs(values) > 1e-12, values, 0).astype(np.float32)  # denormal numbers are slow


@compiled
def _design_rows(
    numbers: np.ndarray,
    pair_type: np.ndarray,
    terms: np.ndarray,
    pairs: np.ndarray,
    vectors: np.ndarray,
    distances: np.ndarray,
) -> np.ndarray:
    """What each term (columns) adds to the energy, to its gradient by each coordinate, and to the virial (rows)."""
    atoms, size = len(numbers), terms.shape[3]
    rows, slopes = np.zeros((10 + 3 * atoms, len(terms) * size)), np.empty(size)
    for p in range(len(pairs)):
        i, j = pairs[p, 0], pairs[p, 1]
        kind, position = pair_type[numbers[i], numbers[j]], distances[p] ** 2 / _SPACING
        knot, first = int(position), kind * size
        t = position - knot
        for k in range(size):
            rows[0, first + k] += (1 - t) * terms[kind, knot, 0, k] + t * terms[kind, knot + 1, 0, k]
            slopes[k] = 2 * ((1 - t) * terms[kind, knot, 1, k] + t * terms[kind, knot + 1, 1, k])
        for x in range(3):
            for k in range(size):
                rows[1 + 3 * i + x, first + k] -= slopes[k] * vectors[p, x]
                rows[1 + 3 * j + x, first + k] += slopes[k] * vectors[p, x]
            for y in range(3):
                for k in range(size):
                    rows[1 + 3 * atoms + 3 * x + y, first + k] += slopes[k] * vectors[p, x] * vectors[p, y]
    return rows
