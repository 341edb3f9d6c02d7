"""Relaxing a stream of crystals, cell and all. Memory does not grow with the length of the stream."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from ..crystal import Crystal
from ..documents import Relaxation, RelaxationStatus
from ..errors import KilnflowError
from ..formula import Formula
from ..parallel import one_blas_thread, thread_map
from .chgnet import CHGNet
from .geometry import MAX_ATOMS, MIN_FINAL_DISTANCE, MIN_START_DISTANCE, cell_problem, geometry_problem
from .optimizer import Optimizer
from .potential import Evaluation, Potential

FMAX = 0.1  # eV/Å, main paper, Methods
MAX_STEPS = 500

_GEOMETRY_CHECK_INTERVAL = 20  # steps
_FORCE_MARGIN = 1e-3  # eV/Å under fmax, so that another program's rounding cannot undo "converged"
_MAX_WAITING = 20_000  # results held back, to keep their order, behind one slow structure


def relax(
    crystals: Iterable[Crystal],
    potential: Potential | None = None,
    fmax: float = FMAX,
    max_steps: int = MAX_STEPS,
) -> Iterator[Relaxation]:
    """One result per crystal, in order, as each is ready. The potential defaults to CHGNet 0.3.0."""
    check_stopping_rule(fmax, max_steps)
    potential = potential or CHGNet()
    runs = (_Run(crystal, potential, fmax, max_steps) for crystal in crystals)
    if batch_atoms := potential.batch_atoms:
        with one_blas_thread():
            yield from _relax_in_batches(runs, potential, batch_atoms)
    else:
        yield from thread_map(lambda run: next(_relax_in_batches(iter([run]), potential, 1)), runs)


def check_stopping_rule(fmax: float, max_steps: int) -> None:
    if not (0 < fmax < math.inf and max_steps >= 0):
        raise KilnflowError(f"fmax must be positive and the step limit not negative; got {fmax} and {max_steps}.")


def too_many_atoms(crystal: Crystal) -> str | None:
    return f"It has {len(crystal)} atoms; the limit is {MAX_ATOMS}." if len(crystal) > MAX_ATOMS else None


def refusal(crystal: Crystal, outside_domain: Callable[[Formula], str | None]) -> Relaxation | None:
    """The result for a crystal that must not be relaxed, or None."""
    if reason := too_many_atoms(crystal) or outside_domain(crystal.formula):
        return Relaxation(structure=crystal, status="unsupported", reason=reason)
    if reason := geometry_problem(crystal, MIN_START_DISTANCE):
        return Relaxation(structure=crystal, status="unphysical", reason=reason)
    return None


def conclude(crystal: Crystal, energy: float, max_force: float, converged: bool, steps: int) -> Relaxation:
    """The result for a relaxation that has stopped. ``energy`` is the cell's, in eV."""
    finite = math.isfinite(energy + max_force)
    if reason := geometry_problem(crystal, MIN_FINAL_DISTANCE) if finite else "The energy is not finite.":
        return Relaxation(structure=crystal, status="unphysical", reason=reason, steps=steps)
    status: RelaxationStatus = "converged" if converged else "unconverged"
    return Relaxation(
        structure=crystal,
        status=status,
        reason=None if converged else f"The largest force was still {max_force:.2g} eV/Å after {steps} steps.",
        energy_per_atom=energy / len(crystal),
        max_force=max_force,
        steps=steps,
    )


class _Run:
    """One crystal's relaxation, which is over once it has a ``result``."""

    def __init__(self, crystal: Crystal, potential: Potential, fmax: float, max_steps: int) -> None:
        self.result = refusal(crystal, potential.outside_domain)
        self._threshold, self._max_steps = max(fmax - _FORCE_MARGIN, 0.9 * fmax), max_steps
        if self.result is None:
            self.optimizer = Optimizer(crystal.right_handed())

    def take(self, evaluation: Evaluation) -> None:
        crystal, steps, force = self.optimizer.crystal, self.optimizer.steps, evaluation.max_force
        converged = force < self._threshold
        if converged or steps >= self._max_steps or not math.isfinite(force):
            self._finish(conclude(crystal, evaluation.energy, force, converged, steps))
            return
        self.optimizer.advance(evaluation)
        thorough = self.optimizer.steps % _GEOMETRY_CHECK_INTERVAL == 0
        crystal = self.optimizer.crystal
        if reason := geometry_problem(crystal, MIN_FINAL_DISTANCE) if thorough else cell_problem(crystal):
            self.give_up("unphysical", reason)

    def give_up(self, status: RelaxationStatus, reason: str) -> None:
        self._finish(
            Relaxation(structure=self.optimizer.crystal, status=status, reason=reason, steps=self.optimizer.steps)
        )

    def _finish(self, result: Relaxation) -> None:
        self.result = result
        del self.optimizer


def _relax_in_batches(queue: Iterator[_Run], potential: Potential, batch_atoms: int) -> Iterator[Relaxation]:
    """Keep a batch full: a structure that stops is replaced from the queue at the next step."""
    started: deque[_Run] = deque()
    active: list[_Run] = []
    while True:
        active = [run for run in active if run.result is None]
        atoms = sum(len(run.optimizer.crystal) for run in active)
        while atoms < batch_atoms and len(started) < _MAX_WAITING and (run := next(queue, None)):
            started.append(run)
            if run.result is None:
                active.append(run)
                atoms += len(run.optimizer.crystal)
        if not started:
            return
        sizes = list(accumulate(len(run.optimizer.crystal) for run in active))
        batch = active[: max(1, bisect_right(sizes, batch_atoms))]
        try:
            _step(batch, potential)
        except MemoryError:
            if len(batch) > 1:
                batch_atoms = sizes[len(batch) - 1] // 2
            else:
                batch[0].give_up("unsupported", f"A cell of {sizes[0]} atoms is too large for the device's memory.")
            continue
        while started and (result := started[0].result) is not None:
            started.popleft()
            yield result


def _step(batch: list[_Run], potential: Potential) -> None:
    evaluations = potential.evaluate([run.optimizer.crystal for run in batch]) if batch else []
    for run, evaluation in zip(batch, evaluations, strict=True):
        run.take(evaluation)
