"""From a candidate's starting structures to its ground state."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, tee

from ..crystal import Crystal
from ..documents import Candidate, Described, GroundState, Relaxation
from ..thermo.corrections import scale_correction
from .potential import Potential
from .relax import relax

Relaxer = Callable[[Iterable[Crystal]], Iterator[Relaxation]]


def find_ground_states(
    candidates: Sequence[Candidate], relaxer: Relaxer, energy_scale: str, device: str
) -> Iterator[GroundState]:
    """Relax all the candidates' structures as one stream, and yield each candidate's lowest converged one."""
    results = relaxer(structure for candidate in candidates for structure in candidate.starts)
    for candidate in candidates:
        state = GroundState(**{field: getattr(candidate, field) for field in Described.model_fields})
        if relaxations := list(islice(results, len(candidate.starts))):
            state.energy_scale, state.device = energy_scale, device
            _adopt_best(state, relaxations)
        yield state


def with_second_opinion(states: Iterable[GroundState], potential: Potential) -> Iterator[GroundState]:
    """Add another potential's energy of each ground state. A hole in one potential is rarely in the other too."""
    states, ahead = tee(states)
    opinions = relax((state.structure for state in ahead if state.structure), potential, max_steps=0)
    for state in states:
        if state.structure and (energy := next(opinions).energy_per_atom) is not None:
            state.second_opinion_energy_per_atom = energy + scale_correction(state.structure, potential.energy_scale)
        yield state


def _adopt_best(state: GroundState, relaxations: list[Relaxation]) -> None:
    best = min(relaxations, key=lambda r: (r.status != "converged", r.energy_per_atom or math.inf))
    state.relaxations = dict(Counter(relaxation.status for relaxation in relaxations))
    state.steps, state.max_force = best.steps, best.max_force
    if best.status != "converged":
        state.status, state.reason = best.status, best.reason
        return
    state.structure = best.structure
    state.energy_per_atom, state.volume_per_atom = best.energy_per_atom, best.structure.volume_per_atom
    state.space_group, state.space_group_number = best.structure.space_group() or (None, None)
