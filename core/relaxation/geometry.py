"""Telling a crystal from a collapsed, exploded or oversized cell, on which a potential means nothing."""

import numpy as np
from ase.data import covalent_radii

from ..crystal import Crystal
from ..formula import SYMBOLS
from ..neighbours import find_pairs, reduce_lattice

MAX_ATOMS = 1000
MIN_VOLUME_PER_ATOM, MAX_VOLUME_PER_ATOM = 2.5, 1000.0  # Å³
MIN_CELL_EDGE, MAX_CELL_EDGE = 1.0, 2000.0  # Å
ISOLATION_DISTANCE = 6.0  # Å

# The shortest allowed distance, as a share of the sum of two covalent radii. A start may be
# rough. A result may not: the shortest real bonds, such as Cr-Cr and U-O, are near 0.65.
MIN_START_DISTANCE, MIN_FINAL_DISTANCE = 0.35, 0.55


def cell_problem(crystal: Crystal) -> str | None:
    """Why the cell itself cannot be a crystal's, or None. Quick, whatever the input."""
    if not (np.isfinite(crystal.lattice).all() and np.abs(crystal.frac_coords).max() < 1e6):
        return "The coordinates are not finite."
    volume = crystal.volume_per_atom
    if not MIN_VOLUME_PER_ATOM <= volume <= MAX_VOLUME_PER_ATOM:
        return f"The volume is {volume:.3g} Å³/atom, outside {MIN_VOLUME_PER_ATOM:g} to {MAX_VOLUME_PER_ATOM:g}."
    basis = reduce_lattice(crystal.lattice)
    for edge in np.sqrt((basis * basis).sum(axis=1)).tolist():
        if not MIN_CELL_EDGE <= edge <= MAX_CELL_EDGE:
            return f"The reduced cell has an edge of {edge:.3g} Å, outside {MIN_CELL_EDGE:g} to {MAX_CELL_EDGE:g}."
    return None


def geometry_problem(crystal: Crystal, min_distance: float) -> str | None:
    """Why a structure is unphysical, or None. ``min_distance`` is a share of the covalent distance."""
    if problem := cell_problem(crystal):
        return problem
    pairs = find_pairs(crystal, ISOLATION_DISTANCE)
    neighbours = np.bincount(pairs.atoms.ravel(), minlength=len(crystal))
    if not neighbours.all():
        site = neighbours.argmin()
        return f"{SYMBOLS[crystal.numbers[site]]} at site {site + 1} has no neighbour within {ISOLATION_DISTANCE:g} Å."
    numbers = crystal.numbers[pairs.atoms]
    shares = pairs.distances / covalent_radii[numbers].sum(axis=1)
    closest = shares.argmin()
    if shares[closest] < min_distance:
        a, b = (SYMBOLS[number] for number in numbers[closest])
        return f"{a} and {b} are only {pairs.distances[closest]:.2f} Å apart."
    return None
