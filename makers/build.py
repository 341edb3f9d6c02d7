"""The last job of a flow, which runs the builders."""

from dataclasses import dataclass, field

from ..core.thermo.selectivity import Criteria
from ..stores.builders import build
from .stage import StageMaker, current_store, stage_job


@dataclass
class BuildMaker(StageMaker):
    """Fill ``materials``, ``gamma_opt`` and ``scores`` for one batch of candidates."""

    name: str = "build"
    criteria: Criteria = field(default_factory=Criteria)

    @stage_job
    def make(self, routes: list[str], after: object = None) -> list[str]:
        """Returns the materials' keys."""
        build(current_store(), self.criteria, routes)
        return routes
