"""The stages that turn the pipeline's verdicts into training labels for `kiln`."""

from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ..core.kiln.recipe import KilnRecipe
from ..core.kiln.sampling import formulas_to_label
from ..core.progress import track
from ..core.reference import load_reference
from ..stores.records import by_key
from .stage import current_store, stage_job
from .train import RecipeStageMaker


@dataclass
class SampleMaker(RecipeStageMaker):
    name: str = "sample"
    recipe: KilnRecipe = field(default_factory=KilnRecipe)

    @stage_job
    def make(self, sizes: list[int]) -> list[list[dict[str, Any]]]:
        """Batches of candidates, of these sizes."""
        recipe = self.recipe
        formulas = formulas_to_label(load_reference(recipe.reference), set(recipe.held_out_systems()), recipe.seed)
        return [
            [{"name": str(f), "formula": str(f)} for f in islice(formulas, size)] for size in track(sizes, self.name)
        ]


@dataclass
class LabelMaker(RecipeStageMaker):
    name: str = "label"
    recipe: KilnRecipe = field(default_factory=KilnRecipe)

    @stage_job
    def make(self, full: list[list[str]], quick: list[list[str]], output: str, key: str) -> None:
        """``full`` and ``quick`` are batches of keys of materials."""

        def materials(batches: list[list[str]]) -> list[dict[str, Any]]:
            keys = [key for batch in batches for key in batch]
            return list(map(by_key(current_store()["materials"], keys).__getitem__, keys))

        self.recipe.write_labels(self.open_run(output, key), materials(full), materials(quick))
