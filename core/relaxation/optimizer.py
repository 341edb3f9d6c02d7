"""Preconditioned L-BFGS over the positions and the strain of one crystal.

The first estimate of the Hessian is a network of springs, stiffer for shorter bonds and rebuilt at
every step. It knows that a phosphate is rigid and a layer gap soft, which plain L-BFGS takes tens
of force calls to learn. Coordinates are Cartesian displacements, then six strains in Voigt's order.
"""

from typing import NamedTuple

import numpy as np

from .. import lbfgs
from ..crystal import Crystal
from ..jit import compiled
from ..neighbours import invert, search_pairs
from .potential import Evaluation

MEMORY = 20  # steps
MAX_STEP, MIN_STEP = 0.25, 1e-3  # Å
ENERGY_NOISE = 1e-5  # eV/atom; a step that goes further uphill is taken back and tried shorter

# A spring of length r has stiffness STIFFNESS exp(-DECAY (r - 1.8 Å)), up to MAX_STIFFNESS.
STIFFNESS, MAX_STIFFNESS, DECAY, SPRING_CUTOFF = 7.0, 60.0, 2.6, 4.5  # eV/Å², eV/Å², 1/Å, Å
SIDEWAYS_SHARE = 0.07  # of a spring's stiffness, against motion in any direction
ATOM_FLOOR, STRAIN_FLOOR = 0.2, 1.0  # eV/Å² and eV/atom, so that no mode is free

_VOIGT_ROWS, _VOIGT_COLUMNS = np.array([0, 1, 2, 1, 0, 0]), np.array([0, 1, 2, 2, 2, 1])
_VOIGT_INDEX = np.array([[0, 5, 4], [5, 1, 3], [4, 3, 2]])
_VOIGT_SHARE = (1 + np.eye(3)) / 2


class _Point(NamedTuple):
    crystal: Crystal
    energy: float
    gradient: np.ndarray


class Optimizer:
    """Call `advance` with the evaluation of ``crystal`` to replace it with the next one to try."""

    def __init__(self, crystal: Crystal) -> None:
        self.crystal = crystal
        self.steps = 0
        self._history = np.zeros((MEMORY, 2, 3 * len(crystal) + 6))
        self._stored = 0
        self._step_limit = MAX_STEP
        self._origin: _Point | None = None  # where the last step began
        self._step = np.zeros(0)

    def advance(self, evaluation: Evaluation) -> float:
        """Returns how much further the energy would fall, in eV, if the surface were quadratic."""
        gradient = np.concatenate([-evaluation.forces.ravel(), evaluation.virial[_VOIGT_ROWS, _VOIGT_COLUMNS]])
        here = _Point(self.crystal, evaluation.energy, gradient)
        if self._origin is not None:
            self._stored = lbfgs.remember(self._history, self._stored, self._step, self._origin.gradient, gradient)
            if here.energy > self._origin.energy + ENERGY_NOISE * len(here.crystal):
                here, self._step_limit = self._origin, max(MIN_STEP, _length(self._step) / 2)
            else:
                self._step_limit = min(MAX_STEP, 2 * self._step_limit)

        step = self._newton_step(here)
        foreseen_drop = evaluation.energy - here.energy - float(here.gradient @ step) / 2
        step *= min(1, self._step_limit / _length(step))
        moves, strain = step[:-6].reshape(-1, 3), step[-6:]
        lattice = here.crystal.lattice
        self.crystal = Crystal(
            numbers=self.crystal.numbers,
            lattice=lattice + lattice @ (strain[_VOIGT_INDEX] * _VOIGT_SHARE),
            frac_coords=here.crystal.frac_coords + moves @ invert(lattice)[0],
        )
        self._origin, self._step = here, step
        self.steps += 1
        return foreseen_drop

    def _newton_step(self, point: _Point) -> np.ndarray:
        crystal = point.crystal
        hessian = _spring_hessian(len(crystal), *search_pairs(crystal.lattice, crystal.positions, SPRING_CUTOFF))
        last_step, last_change = self._history[(self._stored - 1) % MEMORY]
        step = -point.gradient
        weights = lbfgs.first_loop(self._history, self._stored, step)
        step, predicted_step = np.linalg.solve(hessian, np.array([step, last_change]).T).T.copy()
        if self._stored:  # scale the springs to the curvature last seen
            step *= min(5.0, max(0.3, (last_step @ last_change) / (predicted_step @ last_change)))
        lbfgs.second_loop(self._history, self._stored, step, weights)
        return step


def _length(step: np.ndarray) -> float:
    """In Å: the furthest that an atom moves, or that strain moves the end of a 3 Å bond."""
    return max(float((step[:-6].reshape(-1, 3) ** 2).sum(axis=1).max()) ** 0.5, 3 * float(abs(step[-6:]).max()))


@compiled
def _spring_hessian(atoms: int, pairs: np.ndarray, vectors: np.ndarray, distances: np.ndarray) -> np.ndarray:
    hessian = np.zeros((3 * atoms + 6, 3 * atoms + 6))
    # The 12 coordinates that move one pair's vector, and how: rows 0 to 2 along x, y and z, row 3 along itself.
    coordinates, response = np.empty(12, np.int64), np.zeros((4, 12))
    for p in range(len(pairs)):
        for x in range(3):
            coordinates[x], coordinates[3 + x] = 3 * pairs[p, 0] + x, 3 * pairs[p, 1] + x
            response[x, x], response[x, 3 + x] = -1, 1
            for y in range(3):
                coordinates[6 + _VOIGT_INDEX[x, y]] = 3 * atoms + _VOIGT_INDEX[x, y]
                response[x, 6 + _VOIGT_INDEX[x, y]] = _VOIGT_SHARE[x, y] * vectors[p, y]
        for a in range(12):
            along = vectors[p, 0] * response[0, a] + vectors[p, 1] * response[1, a] + vectors[p, 2] * response[2, a]
            response[3, a] = along / distances[p]
        stiffness = min(MAX_STIFFNESS, STIFFNESS * np.exp(-DECAY * (distances[p] - 1.8)))
        for a in range(12):
            for b in range(12):
                sideways = (
                    response[0, a] * response[0, b] + response[1, a] * response[1, b] + response[2, a] * response[2, b]
                )
                hessian[coordinates[a], coordinates[b]] += stiffness * (
                    response[3, a] * response[3, b] + SIDEWAYS_SHARE * sideways
                )
    for a in range(len(hessian)):
        hessian[a, a] += ATOM_FLOOR if a < 3 * atoms else STRAIN_FLOOR * atoms * (1 if a < 3 * atoms + 3 else 0.5)
    return hessian
