"""How many primitive cells a cell holds. It costs a small part of a search for the whole space group."""

import numpy as np

from ..crystal import SYMMETRY_TOLERANCE, Crystal
from ..jit import compiled
from ..neighbours import invert, reduce_lattice, times


def primitive_cells(crystal: Crystal) -> int:
    """The number of translations within the cell that move every atom onto its like, within `SYMMETRY_TOLERANCE`."""
    counts = np.bincount(crystal.numbers)
    formula_units = np.gcd.reduce(counts)
    if formula_units == 1:
        return 1
    rarest = np.flatnonzero(crystal.numbers == np.where(counts, counts, len(crystal) + 1).argmin())
    misfits = _misfits(crystal.lattice, crystal.positions, crystal.numbers, rarest)
    tolerance = SYMMETRY_TOLERANCE
    while formula_units % (found := int((misfits <= tolerance).sum())):  # near misses that do not form a lattice
        tolerance /= 2
    return found


@compiled
def _misfits(lattice: np.ndarray, positions: np.ndarray, numbers: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """For the translation from the first anchor to each, the farthest that an atom lands from its like, in Å."""
    basis = reduce_lattice(lattice)
    inverse, _ = invert(basis)
    count = len(numbers)
    misfits, gaps = np.full(len(anchors), np.inf), np.empty((count, 3))
    for index in range(len(anchors)):
        start, end = positions[anchors[0]], positions[anchors[index]]
        matched, mean_x, mean_y, mean_z = 0, 0.0, 0.0, 0.0
        for i in range(count):
            for j in range(count):
                if numbers[i] == numbers[j]:
                    u, v, w = times(
                        (positions[j, 0] - positions[i, 0]) - (end[0] - start[0]),
                        (positions[j, 1] - positions[i, 1]) - (end[1] - start[1]),
                        (positions[j, 2] - positions[i, 2]) - (end[2] - start[2]),
                        inverse,
                    )
                    x, y, z = times(u - np.rint(u), v - np.rint(v), w - np.rint(w), basis)
                    if x * x + y * y + z * z <= (2 * SYMMETRY_TOLERANCE) ** 2:
                        gaps[i, 0], gaps[i, 1], gaps[i, 2] = x, y, z
                        mean_x, mean_y, mean_z = mean_x + x / count, mean_y + y / count, mean_z + z / count
                        matched += 1
                        break
            if matched <= i:
                break
        if matched == count:  # less the mean gap, so that it does not matter which anchor came first
            worst = 0.0
            for i in range(count):
                worst = max(worst, (gaps[i, 0] - mean_x) ** 2 + (gaps[i, 1] - mean_y) ** 2 + (gaps[i, 2] - mean_z) ** 2)
            misfits[index] = np.sqrt(worst)
    return misfits
