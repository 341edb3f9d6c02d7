"""Batches of crystals as graphs that depend neither on the order of sites nor on the choice of cell."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..crystal import Crystal
from ..jit import compiled
from ..neighbours import Pairs, find_pairs

SLOTS = 12  # neighbours per atom in a CGCNN
TIE = 1e-6  # Å; neighbours whose distances differ by less are equally far

_FIRST_SEARCH_NEIGHBOURS = 22  # a sphere that holds this many on average nearly always holds 12


class Graph(NamedTuple):
    """Atoms and edges of several crystals, as numpy arrays or a backend's."""

    numbers: Any  # atomic number of each atom
    owners: Any  # the crystal of each atom
    centres: Any  # the two atoms of each edge
    neighbours: Any
    distances: Any  # Å
    shares: Any  # how many times each edge counts


def batches(crystals: Sequence[Crystal], max_atoms: int) -> Iterator[Sequence[Crystal]]:
    start = atoms = 0
    for end, crystal in enumerate(crystals, start=1):
        atoms += len(crystal)
        if atoms >= max_atoms or end == len(crystals):
            yield crystals[start:end]
            start, atoms = end, 0


def radius_graph(crystals: Sequence[Crystal], cutoff: float) -> Graph:
    """One edge for each pair closer than ``cutoff`` Å, which stands for both directions."""
    return _joined(crystals, [find_pairs(crystal, cutoff) for crystal in crystals])


def nearest_graph(crystals: Sequence[Crystal], cutoff: float, fill_with_first_site: bool = False) -> Graph:
    """Edges from each atom to its 12 nearest neighbours within ``cutoff`` Å. Each atom's shares sum to 12.

    Neighbours that tie for the last slots share them. Empty slots hold the atom itself at ``cutoff`` + 1 Å.
    The original program lets the order of sites break ties, and fills with the first site.
    """
    searches = [_search_outwards(crystal, cutoff) for crystal in crystals]
    numbers, owners, first, second, distances, _ = _joined(crystals, [pairs for pairs, _ in searches])
    centres, neighbours, distances = np.append(first, second), np.append(second, first), np.tile(distances, 2)
    beyond_last = distances - np.concatenate([last for _, last in searches])[centres]
    closer, kept = beyond_last < -TIE, beyond_last <= TIE
    free = SLOTS - np.bincount(centres[closer], minlength=len(numbers))
    tied = np.bincount(centres[kept & ~closer], minlength=len(numbers))
    shares = np.where(closer, 1, (free / np.maximum(tied, 1))[centres])

    short = np.flatnonzero(tied == 0)
    fillers = owners.searchsorted(owners[short]) if fill_with_first_site else short
    return Graph(
        numbers,
        owners,
        np.append(centres[kept], short),
        np.append(neighbours[kept], fillers),
        np.append(distances[kept], np.full(len(short), cutoff + 1)),
        np.append(shares[kept], free[short]).astype(np.float32),
    )


def _search_outwards(crystal: Crystal, cutoff: float) -> tuple[Pairs, np.ndarray]:
    """Pairs that include each atom's nearest, and the distance to its 12th, which is infinite if it has fewer."""
    radius = np.cbrt(_FIRST_SEARCH_NEIGHBOURS * crystal.volume_per_atom * 3 / (4 * np.pi))
    while True:
        pairs = find_pairs(crystal, min(radius, cutoff))
        last = _last_slot_distances(pairs.atoms, pairs.distances, len(crystal))
        if radius >= cutoff or last.max() + TIE < radius:
            return pairs, last
        radius *= 1.3


@compiled
def _last_slot_distances(atoms: np.ndarray, distances: np.ndarray, count: int) -> np.ndarray:
    nearest = np.full((count, SLOTS), np.inf)
    for pair in range(len(distances)):
        for end in range(2):
            atom, distance = atoms[pair, end], distances[pair]
            for slot in range(SLOTS):
                held = nearest[atom, slot]
                nearest[atom, slot], distance = min(held, distance), max(held, distance)
    return nearest[:, SLOTS - 1]


def _joined(crystals: Sequence[Crystal], pairs: Sequence[Pairs]) -> Graph:
    sizes = [len(crystal) for crystal in crystals]
    starts = np.cumsum([0, *sizes[:-1]])
    first, second = np.concatenate([found.atoms + start for found, start in zip(pairs, starts, strict=True)]).T.copy()
    return Graph(
        np.concatenate([crystal.numbers for crystal in crystals]),
        np.repeat(np.arange(len(crystals)), sizes),
        first,
        second,
        np.concatenate([found.distances for found in pairs]),
        np.ones(len(first), np.float32),
    )
