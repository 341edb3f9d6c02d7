"""The stages of calibration."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..core.calibration.evaluate import evaluate_recipe
from ..core.calibration.fit import summarise
from ..core.calibration.recipes import Recipe
from ..core.errors import KilnflowError
from ..core.hashing import content_key
from ..stores.calibration import save_calibration
from ..stores.records import Record, load_records
from .reference import Pin, load_pinned
from .stage import StageMaker, current_store, settings_of, stage_job


@dataclass
class RecipeMaker(StageMaker):
    """E_hull, and ΔG_rxn, C1 and C2 of each recipe and its alternatives."""

    name: str = "recipes"

    @stage_job
    def make(self, recipes: list[dict[str, Any]], reference: Pin) -> list[str]:
        known = load_pinned(reference)
        return self.run_stage(
            "recipes",
            [Record.root(Recipe(**recipe)).child("recipes", {"reference_digest": known.digest}) for recipe in recipes],
            lambda todo: (evaluate_recipe(recipe, known) for recipe in todo),
        )


@dataclass
class FitMaker(StageMaker):
    """Refit the weights, derive the bounds, and fill ``calibration``."""

    name: str = "fit"
    gamma_percentile: float = 92  # of Γ_obs; the paper's bound of 100 meV/atom is its 92nd
    hull_percentile: float = 95  # of the targets' E_hull
    seed: int = 0

    def __post_init__(self) -> None:
        if not (0 < self.gamma_percentile <= 100 and 0 < self.hull_percentile <= 100):
            raise KilnflowError("A percentile is above 0 and at most 100.")

    @stage_job
    def make(self, batches: list[list[str]], reference: Pin, source: str, dropped: dict[str, int]) -> list[str]:
        """``dropped`` counts what the earlier filters removed. Returns the summary's key."""
        store, keys = current_store(), [key for batch in batches for key in batch]
        evaluated = [record.result for record in load_records(store, "recipes", keys)]
        kept = [each for each in evaluated if not each.dropped]
        counts = Counter(dropped) + Counter(each.dropped for each in evaluated if each.dropped)
        if not kept:
            raise KilnflowError(f"No recipe is left to calibrate on. Dropped: {dict(counts)}.")
        summary = summarise(kept, self.gamma_percentile, self.hull_percentile, self.seed)
        examples = {
            each.dropped: f"{each.recipe.target} from {' + '.join(each.recipe.precursors)}" for each in evaluated
        }
        summary["dropped"] = [{"filter": name, "count": n, "example": examples.get(name)} for name, n in counts.items()]
        key = content_key(keys)
        save_calibration(
            store, key, kept, summary, {"reference": reference, "recipes": source, "fit": settings_of(self)}
        )
        return [key]
