"""The relaxation stage."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..core.crystal import Crystal
from ..core.documents import Relaxation
from ..core.relaxation.chgnet import CHGNet
from ..core.relaxation.ground_state import find_ground_states
from ..core.relaxation.potential import Potential
from ..core.relaxation.relax import FMAX, MAX_STEPS, check_stopping_rule, relax
from ..stores.records import load_records
from .stage import Partition, StageMaker, current_store, settings_of, stage_job


@dataclass
class BaseRelaxMaker(StageMaker):
    """Relax each candidate's structures and keep the lowest converged one."""

    name: str = "relax"

    @property
    def partition(self) -> Partition:
        return "gpu"

    def fetch(self) -> None:
        """Fill the cache, which compute nodes only read."""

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
            lambda todo: find_ground_states(todo, self.relax, self.scale(), self.device()),
        )
        remaining = iter(keys)
        return [batch and [next(remaining) for _ in batch] for batch in batches]


@dataclass
class RelaxMaker(BaseRelaxMaker):
    """Kilnflow's own relaxer."""

    potential: Potential = field(default_factory=CHGNet)
    fmax: float = FMAX  # eV/Å
    max_steps: int = MAX_STEPS

    def __post_init__(self) -> None:
        check_stopping_rule(self.fmax, self.max_steps)

    def fetch(self) -> None:
        self.potential.fetch()

    def scale(self) -> str:
        return self.potential.energy_scale

    def device(self) -> str:
        return self.potential.device

    def relax(self, crystals: Iterable[Crystal]) -> Iterator[Relaxation]:
        return relax(crystals, self.potential, self.fmax, self.max_steps)
