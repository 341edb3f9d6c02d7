"""Recognising a structure that has been seen before, in whichever cell."""

import numpy as np

from ..crystal import Crystal
from ..neighbours import find_pairs

_SHELLS = np.arange(1.0, 5.6, 0.25)  # Å


class Seen:
    """Structures of one formula. Two are the same if no shell differs by ``tolerance`` neighbours per atom."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._fingerprints: list[np.ndarray] = []

    def add(self, crystal: Crystal) -> bool:
        """Keep a structure if it is new, and say whether it was."""
        fingerprint = _fingerprint(crystal)
        if self._fingerprints and np.abs(self._fingerprints - fingerprint).max(axis=1).min() < self._tolerance:
            return False
        self._fingerprints.append(fingerprint)
        return True


def _fingerprint(crystal: Crystal) -> np.ndarray:
    """Neighbours per atom in smooth shells, for each pair of elements."""
    elements, kinds = np.unique(crystal.numbers, return_inverse=True)
    pairs = find_pairs(crystal, _SHELLS[-1] + 0.6)
    low, high = np.sort(kinds[pairs.atoms], axis=1).T
    membership = np.arange(len(elements) ** 2)[:, None] == low * len(elements) + high
    return (membership @ np.exp(-(((pairs.distances[:, None] - _SHELLS) / 0.2) ** 2))).ravel() / len(crystal)
