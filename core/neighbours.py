"""Periodic neighbour search, for cells of any size, skew and handedness."""

from typing import NamedTuple

import numpy as np

from .crystal import Crystal
from .jit import compiled


class Pairs(NamedTuple):
    """Each pair of neighbours once. An atom pairs with its own images too."""

    atoms: np.ndarray  # (pairs, 2)
    vectors: np.ndarray  # Å, from the first atom to the second
    distances: np.ndarray  # Å


def find_pairs(crystal: Crystal, cutoff: float) -> Pairs:
    """All pairs closer than ``cutoff`` Å."""
    return Pairs(*search_pairs(crystal.lattice, crystal.positions, cutoff))


@compiled
def reduce_lattice(lattice: np.ndarray) -> np.ndarray:
    """The same lattice, of the same handedness, with no vector that another could shorten."""
    basis = lattice.copy()
    changed = True
    while changed:
        changed = False
        for i in range(3):
            for j in range(3):
                overlap = length = 0.0
                for x in range(3):
                    overlap, length = overlap + basis[i, x] * basis[j, x], length + basis[j, x] ** 2
                if i != j and abs(overlap) > 0.5000001 * length:
                    changed = True
                    for x in range(3):
                        basis[i, x] -= np.rint(overlap / length) * basis[j, x]
    return basis


@compiled
def invert(matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse and the determinant of a 3 × 3 matrix."""
    inverse = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            a, b, c, d = (j + 1) % 3, (j + 2) % 3, (i + 1) % 3, (i + 2) % 3
            inverse[i, j] = matrix[a, c] * matrix[b, d] - matrix[a, d] * matrix[b, c]
    determinant = matrix[0, 0] * inverse[0, 0] + matrix[0, 1] * inverse[1, 0] + matrix[0, 2] * inverse[2, 0]
    for i in range(3):
        for j in range(3):
            inverse[i, j] /= determinant
    return inverse, determinant


@compiled
def times(x: float, y: float, z: float, matrix: np.ndarray) -> tuple[float, float, float]:
    """The row vector (x, y, z) times a 3 × 3 matrix."""
    return (
        x * matrix[0, 0] + y * matrix[1, 0] + z * matrix[2, 0],
        x * matrix[0, 1] + y * matrix[1, 1] + z * matrix[2, 1],
        x * matrix[0, 2] + y * matrix[1, 2] + z * matrix[2, 2],
    )


@compiled
def search_pairs(
    lattice: np.ndarray, positions: np.ndarray, cutoff: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`find_pairs` on arrays, for other kernels to call."""
    basis = reduce_lattice(lattice)
    inverse, volume = invert(basis)
    reach = np.empty(3)  # the cutoff, in fractions of each lattice vector
    for k in range(3):
        reach[k] = cutoff * np.sqrt(inverse[0, k] ** 2 + inverse[1, k] ** 2 + inverse[2, k] ** 2)
    capacity = int(3 * cutoff**3 * len(positions) ** 2 / abs(volume)) + 16
    while True:
        atoms, vectors, distances = (
            np.empty((capacity, 2), np.int32),
            np.empty((capacity, 3)),
            np.empty(capacity),
        )
        found = 0
        for i in range(len(positions)):
            for j in range(i, len(positions)):
                u, v, w = times(
                    positions[j, 0] - positions[i, 0],
                    positions[j, 1] - positions[i, 1],
                    positions[j, 2] - positions[i, 2],
                    inverse,
                )
                for a in range(int(np.ceil(-reach[0] - u)), int(np.floor(reach[0] - u)) + 1):
                    for b in range(int(np.ceil(-reach[1] - v)), int(np.floor(reach[1] - v)) + 1):
                        for c in range(int(np.ceil(-reach[2] - w)), int(np.floor(reach[2] - w)) + 1):
                            x, y, z = times(u + a, v + b, w + c, basis)
                            squared = x * x + y * y + z * z
                            # Of an atom's own images, those on one side of it are enough.
                            if squared < cutoff * cutoff and (i != j or (a or b or c) > 0):
                                if found < capacity:
                                    atoms[found, 0], atoms[found, 1], distances[found] = (
                                        i,
                                        j,
                                        np.sqrt(squared),
                                    )
                                    vectors[found, 0], vectors[found, 1], vectors[found, 2] = x, y, z
                                found += 1
        if found <= capacity:
            return atoms[:found], vectors[:found], distances[:found]
        capacity = found
