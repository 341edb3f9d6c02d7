"""The stages of training."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..core.errors import KilnflowError
from ..core.training.pu import PUBagging
from ..core.training.run import Recipe, Run
from ..stores.training import save_metrics
from .stage import Partition, StageMaker, current_store, stage_job


@dataclass
class RecipeStageMaker(StageMaker):
    """A stage of the run that fills ``output``, and that ``key`` identified when the flow was made."""

    recipe: Recipe = field(default_factory=PUBagging)

    def open_run(self, output: str, key: str) -> Run:
        if self.recipe.key() != key:
            raise KilnflowError(f"The data for {output} have changed since this flow was made. Submit it again.")
        return Run(Path(output), key, partial(save_metrics, current_store(), self.recipe, output, key))


@dataclass
class TrainMaker(RecipeStageMaker):
    """One of a recipe's independent parts, such as ten bags."""

    name: str = "train"

    @property
    def partition(self) -> Partition:
        return "gpu"

    @stage_job
    def make(self, part: int, output: str, key: str) -> int:
        run = self.open_run(output, key)
        if not run.finished():
            self.recipe.train_part(part, run)
        return part


@dataclass
class PublishMaker(RecipeStageMaker):
    """Complete the model's folder and its metrics."""

    name: str = "publish"

    @stage_job
    def make(self, output: str, key: str, after: object = None) -> list[str]:
        """Returns the run's key."""
        run = self.open_run(output, key)
        run.report("final", self.recipe.publish(run).metrics)
        return [key]
