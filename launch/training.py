"""`kilnflow train`."""

from pathlib import Path
from typing import Any

from ..core.kiln.recipe import KilnRecipe
from ..core.training.run import Recipe
from ..flows import KilnTrainingMaker, TrainingMaker
from ..stores import open_store
from ..stores.training import run_metrics
from . import local


def train(
    recipe: Recipe, output: str | Path, *, store: str | Path | None = None, submit: bool = False
) -> list[dict[str, Any]]:
    """Train a model into the folder ``output``. Returns its documents in ``training``, the ``final`` one last."""
    maker = KilnTrainingMaker(recipe=recipe) if isinstance(recipe, KilnRecipe) else TrainingMaker(recipe=recipe)
    flow = maker.make(output)
    if submit:
        from .cluster.submission import submit as submit_flow

        return submit_flow(flow, store)
    with open_store(store) as results:
        (key,) = local.run_flow(flow, results)
        return run_metrics(results, key)
