"""Spending a fixed number of force calls on whichever structures look most likely to win."""

import heapq
from collections.abc import Callable
from itertools import count

import numpy as np

from ..crystal import Crystal
from ..relaxation.geometry import MIN_FINAL_DISTANCE, cell_problem, geometry_problem
from ..relaxation.optimizer import Optimizer
from ..relaxation.potential import Evaluation, Potential
from ..relaxation.relax import FMAX

OPTIMISM = 1.5  # times the drop in energy that the optimizer foresees
MARGIN = 0.01  # eV/atom
MAX_STEPS = 80


class Race:
    """Relaxes many structures by turns. The next step always goes to the one that could end lowest.

    ``observe`` is shown a sample of the evaluations.
    """

    def __init__(self, potential: Potential, observe: Callable[[Crystal, Evaluation], None]) -> None:
        self.potential, self._observe = potential, observe
        self.atom_calls = 0
        self._finished: list[tuple[float, Crystal]] = []
        self._running: list[tuple[float, int, float, Crystal, Optimizer]] = []
        self._order = count()

    def enter(self, crystal: Crystal) -> None:
        self._step(Optimizer(crystal))

    def run(self, until: float) -> None:
        """Until ``atom_calls`` reaches ``until``, or none left could come near the best that has finished."""
        while self._running and self.atom_calls < until:
            if self._running[0][0] > min((energy for energy, _ in self._finished), default=np.inf) + MARGIN:
                return
            self._step(heapq.heappop(self._running)[-1])

    def standings(self) -> list[Crystal]:
        """Every sound structure as far as it has got, lowest first."""
        entries = self._finished + [(energy, crystal) for _, _, energy, crystal, _ in self._running]
        return [crystal for _, crystal in sorted(entries, key=lambda entry: entry[0])]

    def _step(self, optimizer: Optimizer) -> None:
        crystal = optimizer.crystal
        (evaluation,) = self.potential.evaluate([crystal])
        self.atom_calls += len(crystal)
        energy, force = evaluation.energy / len(crystal), evaluation.max_force
        if not np.isfinite(energy + force) or geometry_problem(crystal, MIN_FINAL_DISTANCE):
            return
        if optimizer.steps < 3 or optimizer.steps % 4 == 0:  # later steps are too alike to teach much
            self._observe(crystal, evaluation)
        if force < FMAX or optimizer.steps >= MAX_STEPS:
            self._finished.append((energy, crystal))
            return
        drop = optimizer.advance(evaluation) / len(crystal)
        if not cell_problem(optimizer.crystal):
            heapq.heappush(self._running, (energy - OPTIMISM * drop, next(self._order), energy, crystal, optimizer))
