"""Relaxation under a tabulated pair potential, a call to which costs a thousandth of one to CHGNet.

A ``table`` is indexed by the kinds of two atoms and by a knot in their squared distance. It holds the energy
in eV and its derivative by that square. Minimising from a random start is chaotic, so these kernels keep
strict floating-point order.
"""

import numpy as np

from .. import lbfgs
from ..jit import compiled
from ..neighbours import invert, reduce_lattice, search_pairs, times

CUTOFF, SKIN = 7.0, 1.0  # Å
KNOTS = 2048
VOLUME_RESTRAINT = 0.5  # eV/atom; too weak to matter for ions, and all that holds uncharged atoms together
ROUNDS, ITERATIONS, MEMORY = 8, 40, 8


@compiled
def _energy(
    state: np.ndarray,
    pairs: np.ndarray,
    vectors: np.ndarray,
    kinds: np.ndarray,
    table: np.ndarray,
    relative_volume: float,
    gradient: np.ndarray,
) -> float:
    """The energy in eV and its gradient. ``state`` is each atom's displacement, then a deformation of the cell."""
    atoms = len(kinds)
    deformation = _deformation(state, atoms)
    inverse, determinant = invert(deformation)
    stretch = np.log(relative_volume * abs(determinant))
    energy = VOLUME_RESTRAINT * atoms * stretch**2
    for k in range(len(gradient)):
        gradient[k] = 0
    xx = xy = xz = yx = yy = yz = zx = zy = zz = 0.0
    for p in range(len(pairs)):
        i, j = pairs[p, 0], pairs[p, 1]
        u = vectors[p, 0] + state[3 * j] - state[3 * i]
        v = vectors[p, 1] + state[3 * j + 1] - state[3 * i + 1]
        w = vectors[p, 2] + state[3 * j + 2] - state[3 * i + 2]
        x, y, z = times(u, v, w, deformation)
        position = (x * x + y * y + z * z) * (KNOTS / CUTOFF**2)
        if position < KNOTS:
            knot, a, b = int(position), kinds[i], kinds[j]
            t = position - knot
            slope = table[a, b, knot, 1] + t * (table[a, b, knot + 1, 1] - table[a, b, knot, 1])
            energy += table[a, b, knot, 0] + t * (table[a, b, knot + 1, 0] - table[a, b, knot, 0])
            x, y, z = 2 * slope * x, 2 * slope * y, 2 * slope * z
            gradient[3 * i] -= x
            gradient[3 * i + 1] -= y
            gradient[3 * i + 2] -= z
            gradient[3 * j] += x
            gradient[3 * j + 1] += y
            gradient[3 * j + 2] += z
            xx, xy, xz = xx + u * x, xy + u * y, xz + u * z
            yx, yy, yz = yx + v * x, yy + v * y, yz + v * z
            zx, zy, zz = zx + w * x, zy + w * y, zz + w * z
    for i in range(0, 3 * atoms, 3):  # the deformation is symmetric, so it is its own transpose
        gradient[i], gradient[i + 1], gradient[i + 2] = times(
            gradient[i], gradient[i + 1], gradient[i + 2], deformation
        )
    by_deformation = (xx, xy, xz, yx, yy, yz, zx, zy, zz)
    for i in range(3):
        for j in range(3):
            pairs_part = (by_deformation[3 * i + j] + by_deformation[3 * j + i]) / 2
            restraint_part = 2 * VOLUME_RESTRAINT * atoms * stretch * inverse[i, j]
            gradient[3 * atoms + 3 * i + j] = (pairs_part + restraint_part) / _strain_length(atoms)
    return energy


@compiled
def _strain_length(atoms: int) -> float:
    """Å per unit of strain, which makes the cell about as stiff as an atom."""
    return 1.5 * np.sqrt(atoms)


@compiled
def _deformation(state: np.ndarray, atoms: int) -> np.ndarray:
    deformation = np.empty((3, 3))
    for i in range(3):
        for j in range(3):
            deformation[i, j] = (i == j) + state[3 * atoms + 3 * i + j] / _strain_length(atoms)
    return deformation


@compiled
def _descend(
    pairs: np.ndarray, vectors: np.ndarray, kinds: np.ndarray, table: np.ndarray, relative_volume: float
) -> tuple[np.ndarray, float, bool]:
    """L-BFGS until it converges or leaves the reach of the neighbour list. Returns state, energy and convergence."""
    atoms, size = len(kinds), 3 * len(kinds) + 9
    state, trial, step = np.zeros(size), np.empty(size), np.empty(size)
    gradient, trial_gradient = np.empty(size), np.empty(size)
    history, stored, scale = np.empty((MEMORY, 2, size)), 0, 0.05
    energy = _energy(state, pairs, vectors, kinds, table, relative_volume, gradient)
    limit = 0.4
    for _ in range(ITERATIONS):
        if lbfgs.dot(gradient, gradient) < 4e-4 * atoms:
            return state, energy, True
        for k in range(size):
            step[k] = -gradient[k]
        weights = lbfgs.first_loop(history, stored, step)
        for k in range(size):
            step[k] *= scale
        lbfgs.second_loop(history, stored, step, weights)
        largest = 0.0
        for k in range(size):
            largest = max(largest, abs(step[k]))
        for k in range(size):
            step[k] *= min(1.0, limit / largest)
            trial[k] = state[k] + step[k]
        trial_energy = _energy(trial, pairs, vectors, kinds, table, relative_volume, trial_gradient)
        stored = lbfgs.remember(history, stored, step, gradient, trial_gradient)
        if stored:
            last = history[(stored - 1) % MEMORY]
            scale = lbfgs.dot(last[0], last[1]) / lbfgs.dot(last[1], last[1])
        if not trial_energy < energy:
            limit = min(limit, largest) / 2
            continue
        state, trial, gradient, trial_gradient = trial, state, trial_gradient, gradient
        energy, limit = trial_energy, min(0.4, 2 * limit)
        for k in range(size):
            if abs(state[k]) > (0.9 if k < 3 * atoms else 0.12 * _strain_length(atoms)):
                return state, energy, False
    return state, energy, False


@compiled
def minimise(
    lattice: np.ndarray, frac: np.ndarray, kinds: np.ndarray, table: np.ndarray, volume_per_atom: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Relax positions and cell. Returns the reduced lattice, Cartesian positions and eV/atom."""
    atoms = len(kinds)
    positions = np.empty((atoms, 3))
    for i in range(atoms):
        positions[i, 0], positions[i, 1], positions[i, 2] = times(frac[i, 0], frac[i, 1], frac[i, 2], lattice)
    energy = np.inf
    for _ in range(ROUNDS):
        relative_volume = invert(lattice)[1] / (atoms * volume_per_atom)
        if not relative_volume > 0.3:
            return lattice, positions, np.inf
        pairs, vectors, _ = search_pairs(lattice, positions, CUTOFF + SKIN)
        state, energy, converged = _descend(pairs, vectors, kinds, table, relative_volume)
        deformation = _deformation(state, atoms)
        for i in range(atoms):
            x, y, z = (
                positions[i, 0] + state[3 * i],
                positions[i, 1] + state[3 * i + 1],
                positions[i, 2] + state[3 * i + 2],
            )
            positions[i, 0], positions[i, 1], positions[i, 2] = times(x, y, z, deformation)
        for i in range(3):
            lattice[i, 0], lattice[i, 1], lattice[i, 2] = times(
                lattice[i, 0], lattice[i, 1], lattice[i, 2], deformation
            )
        lattice = reduce_lattice(lattice)
        if converged:
            break
    return lattice, positions, energy / atoms
