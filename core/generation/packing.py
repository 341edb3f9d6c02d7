"""Random starting structures, each with a random space group.

Most real crystals have some symmetry. A start that has it keeps it as it relaxes, so there are far fewer
coordinates to get right.
"""

import itertools
import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..jit import compiled
from ..neighbours import times

ATTEMPTS_PER_ORBIT = 40
GROWTH, MAX_GROWTHS = 1.03, 6  # of the cell's edges, each time that its atoms do not fit

# How often to draw each space group, by ranges of their numbers, from triclinic to cubic.
_GROUP_WEIGHTS = {
    (1, 1): 14,
    (2, 2): 14,
    (3, 15): 30,
    (16, 74): 18,
    (75, 142): 9,
    (143, 167): 10,
    (168, 194): 3,
    (195, 230): 2,
}


class SpaceGroups(NamedTuple):
    operations: list[tuple[np.ndarray, np.ndarray]]  # rotations, which act on columns, and translations
    cumulative_weights: np.ndarray


def random_start(
    rng: np.random.Generator, groups: SpaceGroups, counts: np.ndarray, clearance: np.ndarray, volume: float
) -> tuple[np.ndarray, np.ndarray]:
    """A lattice, and fractional coordinates in the order of ``counts``.

    Groups are drawn until one fits. In the end P1, in a growing cell, always does.
    """
    for attempt in itertools.count():
        rotations, translations = groups.operations[
            groups.cumulative_weights.searchsorted(rng.random()) if attempt < 50 else 0
        ]
        lattice = _random_lattice(rng, rotations, volume * rng.uniform(0.95, 1.25) * GROWTH ** max(0, attempt - 50))
        frac = _pack(lattice, rotations, translations, counts, clearance, int(rng.integers(2**31)))
        if len(frac):
            break
    return lattice, frac


def _random_lattice(rng: np.random.Generator, rotations: np.ndarray, volume: float) -> np.ndarray:
    """Edge ratios up to 2.7 and angles near 90°, averaged over the group so that it has the group's shape."""
    rough = np.exp(rng.random((3, 1))) * (np.eye(3) + 0.2 * rng.standard_normal((3, 3)))
    metric = (rotations.transpose(0, 2, 1) @ (rough @ rough.T + 0.1 * np.eye(3)) @ rotations).sum(axis=0)
    lattice = np.linalg.cholesky(metric)
    return (lattice * np.cbrt(volume / lattice.diagonal().prod())).round(4)


@cache
def space_groups() -> SpaceGroups:
    """All 230, in primitive cells."""
    import spglib

    centrings = {
        "P": np.eye(3),
        "A": np.array([[2, 0, 0], [0, 1, 1], [0, -1, 1]]) / 2,
        "C": np.array([[1, 1, 0], [-1, 1, 0], [0, 0, 2]]) / 2,
        "I": (1 - 2 * np.eye(3)) / 2,
        "F": (1 - np.eye(3)) / 2,
        "R": np.array([[2, 1, 1], [-1, 1, 1], [-1, -2, 1]]) / 3,
    }
    groups = {}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        for hall_number in range(1, 531):
            kind: Any = spglib.get_spacegroup_type(hall_number)
            if kind.number not in groups:
                operations: Any = spglib.get_symmetry_from_database(hall_number)
                basis = centrings[kind.international_short[0]].T
                rotations, first = np.unique(operations["rotations"], axis=0, return_index=True)
                inverse = np.linalg.inv(basis).round()
                groups[kind.number] = (
                    (inverse @ rotations @ basis).round(),
                    (operations["translations"][first] @ inverse.T).round(9),
                )
    weights = np.array(
        [
            weight / (last - first + 1)
            for (first, last), weight in _GROUP_WEIGHTS.items()
            for _ in range(first, last + 1)
        ]
    )
    return SpaceGroups(list(groups.values()), weights.cumsum() / weights.sum())


@compiled
def _pack(
    lattice: np.ndarray,
    rotations: np.ndarray,
    translations: np.ndarray,
    counts: np.ndarray,
    clearance: np.ndarray,
    seed: int,
) -> np.ndarray:
    """Place whole orbits until the composition is met. ``lattice`` may grow, in place. Empty if they do not fit."""
    np.random.seed(seed)
    total = 0
    for count in counts:
        total += count
    frac, kinds = np.empty((total + len(rotations), 3)), np.empty(total + len(rotations), np.int64)
    placed = growths = wanted = 0
    for kind in range(len(counts)):
        wanted += counts[kind]
        failures = crowded = 0
        while placed < wanted:
            size = _random_orbit(rotations, translations, wanted - placed, frac[placed:])
            fits = size > 0
            for new in range(placed, placed + size):
                kinds[new] = kind
                for other in range(new):
                    fits = fits and _separation(frac, new, other, lattice) > clearance[kind, kinds[other]]
            if fits:
                placed, failures, crowded = placed + size, 0, 0
                continue
            failures, crowded = failures + 1, crowded + (size > 0)
            if failures > ATTEMPTS_PER_ORBIT:
                if growths == MAX_GROWTHS or not crowded:
                    return frac[:0]
                failures, crowded, growths = 0, 0, growths + 1
                for i in range(3):
                    for j in range(3):
                        lattice[i, j] *= GROWTH
    return frac[:total]


@compiled
def _random_orbit(rotations: np.ndarray, translations: np.ndarray, most: int, out: np.ndarray) -> int:
    """Write the images of a random point to ``out``. Returns their number, or 0 if that is over ``most``.

    The point is first moved onto some symmetry elements, which makes its orbit smaller.
    """
    point, image = np.empty(3), np.empty(3)
    for x in range(3):
        point[x] = np.random.random()
    for _ in range(np.random.randint(1 if len(rotations) > most else 0, 4) if len(rotations) > 1 else 0):
        operation = np.random.randint(len(rotations))
        for _ in range(30):  # halfway to its own image, again and again, ends on the element
            _apply(rotations[operation], translations[operation], point, image)
            for x in range(3):
                point[x] += (image[x] - point[x] - np.rint(image[x] - point[x])) / 2
    size = 0
    for operation in range(len(rotations)):
        _apply(rotations[operation], translations[operation], point, out[size])
        is_new = True
        for earlier in range(size):
            apart = 0.0
            for x in range(3):
                apart += abs(out[size, x] - out[earlier, x] - np.rint(out[size, x] - out[earlier, x]))
            is_new = is_new and apart > 0.03
        size += is_new
        if size > most:
            return 0
    return size


@compiled
def _apply(rotation: np.ndarray, translation: np.ndarray, point: np.ndarray, out: np.ndarray) -> None:
    for x in range(3):
        out[x] = rotation[x, 0] * point[0] + rotation[x, 1] * point[1] + rotation[x, 2] * point[2] + translation[x]


@compiled
def _separation(frac: np.ndarray, a: int, b: int, lattice: np.ndarray) -> float:
    u, v, w = frac[a, 0] - frac[b, 0], frac[a, 1] - frac[b, 1], frac[a, 2] - frac[b, 2]
    x, y, z = times(u - np.rint(u), v - np.rint(v), w - np.rint(w), lattice)
    return np.sqrt(x * x + y * y + z * z)
