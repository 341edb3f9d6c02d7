"""From literature recipes to Γ_obs, Γ_opt, bounds and refitted weights."""

from dataclasses import dataclass, field
from pathlib import Path

from jobflow import Flow, Maker

from ..core.calibration.recipes import load_recipes
from ..core.hashing import content_key
from ..core.iterables import chunks
from ..core.reference import load_reference
from ..makers import FitMaker, RecipeMaker, ReferenceMaker
from ..makers.reference import pin
from ..makers.stage import settings_of
from .pipeline import labelled

BATCH = 2000  # recipes per job


@dataclass
class CalibrationMaker(Maker):
    name: str = "calibrate"
    reference: str = "paper"
    evaluate: RecipeMaker = field(default_factory=RecipeMaker)
    fit: FitMaker = field(default_factory=FitMaker)

    def make(self, recipes: str | Path = "paper") -> Flow:
        """``recipes`` is whatever `load_recipes` takes. The flow's output lists the summary's key."""
        loaded, pinned = load_recipes(recipes), pin(load_reference(self.reference))
        documents = [recipe.model_dump() for recipe in loaded.recipes]
        checked = ReferenceMaker().make(pinned)
        batches = [self.evaluate.make(batch, checked.output) for batch in chunks(documents, BATCH)]
        fitted = self.fit.make([batch.output for batch in batches], checked.output, str(recipes), dict(loaded.dropped))
        flow = Flow(
            [labelled(job, "calibration") for job in (checked, *batches, fitted)],
            {"calibration": fitted.output},
            self.name,
        )
        flow.metadata["batch_keys"] = {"calibration": content_key(settings_of(self), pinned["digest"], documents)}
        return flow
