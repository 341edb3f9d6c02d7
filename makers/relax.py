"""The relaxation stage."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..core.crystal import Crystal
from ..core.documents import Candidate, GroundState, Relaxation
from ..core.relaxation.chgnet import CHGNet
from ..core.relaxation.ground_state import find_ground_states, with_second_opinion
from ..core.relaxation.potential import Potential
from ..core.relaxation.relax import FMAX, MAX_STEPS, check_stopping_rule, relax
from ..stores.records import load_records
from .stage import Partition, StageMaker, current_store, settings_of, stage_job


@dataclass
class BaseRelaxMaker(StageMaker):
    """Relax each candidate's structures and keep the lowest converged one."""

    name: str = "relax"
    second_opinion: Potential | None = field(default_factory=lambda: CHGNet("0.2.0"))

    @property
    def partition(self) -> Partition:
        return "gpu"

    def fetch(self) -> None:
        """Fill the cache, which compute nodes only read."""
        if self.second_opinion:
            self.second_opinion.fetch()

    @abstractmethod
    def scale(self) -> str:
        """The energy scale of the results."""

    @abstractmethod
    def device(self) -> str: ...

    @abstractmethod
    def relax(self, crystals: Iterable[Crystal]) -> Iterator[Relaxation]: ...

    @stage_job
    def make(self, batches: list[list[str] | None]) -> list[list[str] | None]:
        """Batches are pooled to fill a GPU. One whose earlier job failed is None, and stays None."""
        settings = settings_of(self)
        records = load_records(current_store(), "candidates", [key for batch in batches for key in batch or []])
        keys = self.run_stage(
            "ground_states",
            [record.child("ground_states", settings if record.result.starts else None) for record in records],
            self._ground_states,
        )
        remaining = iter(keys)
        return [batch and [next(remaining) for _ in batch] for batch in batches]

    def _ground_states(self, candidates: list[Candidate]) -> Iterator[GroundState]:
        states = find_ground_states(candidates, self.relax, self.scale(), self.device())
        return with_second_opinion(states, self.second_opinion) if self.second_opinion else states


@dataclass
class RelaxMaker(BaseRelaxMaker):
    """Kilnflow's own relaxer."""

    potential: Potential = field(default_factory=CHGNet)
    fmax: float = FMAX  # eV/Å
    max_steps: int = MAX_STEPS

    def __post_init__(self) -> None:
        check_stopping_rule(self.fmax, self.max_steps)

    def fetch(self) -> None:
        super().fetch()
        self.potential.fetch()

    def scale(self) -> str:
        return self.potential.energy_scale

    def device(self) -> str:
        return self.potential.device

    def relax(self, crystals: Iterable[Crystal]) -> Iterator[Relaxation]:
        return relax(crystals, self.potential, self.fmax, self.max_steps)
