"""From labelled formulas to a folder that loads as a predictor."""

from dataclasses import dataclass, field
from pathlib import Path

from jobflow import Flow, Job, Maker

from ..core.generation.search import ChargeSearch
from ..core.hashing import content_key
from ..core.iterables import chunks
from ..core.kiln.recipe import KilnRecipe
from ..core.training.pu import PUBagging
from ..core.training.run import Recipe, Run
from ..makers import GenerateMaker, LabelMaker, PublishMaker, ReferenceMaker, SampleMaker, ScoreMaker, TrainMaker
from ..makers.reference import pin
from .assessment import MAX_BATCH_SEARCHES
from .pipeline import PipelineMaker, labelled


@dataclass
class TrainingMaker(Maker):
    """``TrainingMaker(recipe=PUBagging(bags=20)).make("models/mine")``"""

    name: str = "train"
    recipe: Recipe = field(default_factory=PUBagging)

    def make(self, output: str | Path) -> Flow:
        """Workers must all see ``output``. The flow's output lists the run's key."""
        self.recipe.fetch()
        run, label = Run(Path(output).expanduser().absolute(), self.recipe.key()), f"model {self.recipe.name}"
        steps = [] if run.finished() else self.steps(run, label)
        published = PublishMaker(recipe=self.recipe).make(str(run.output), run.key, [step.output for step in steps])
        flow = Flow([*steps, labelled(published, label)], {label: published.output}, f"{self.name} {self.recipe.name}")
        flow.metadata["batch_keys"] = {label: content_key(run.key, str(run.output))}
        return flow

    def steps(self, run: Run, label: str) -> list[Job | Flow]:
        """What must succeed before the model is published."""
        train = TrainMaker(recipe=self.recipe)
        return [labelled(train.make(part, str(run.output), run.key), label) for part in range(self.recipe.parts)]


@dataclass
class KilnTrainingMaker(TrainingMaker):
    """Sample new formulas, send them through the screening pipeline, and fit `kiln` to what it finds."""

    recipe: KilnRecipe = field(default_factory=KilnRecipe)

    def steps(self, run: Run, label: str) -> list[Job | Flow]:
        recipe = self.recipe
        full, quick = (
            [*map(len, chunks(range(count), MAX_BATCH_SEARCHES))] for count in (recipe.full_labels, recipe.quick_labels)
        )
        sample = labelled(SampleMaker(recipe=recipe).make(full + quick), label)
        searches = []
        for number, effort in enumerate([1.0] * len(full) + [recipe.quick_effort] * len(quick)):
            pipeline = PipelineMaker(
                reference=recipe.reference,
                generate=GenerateMaker(generator=ChargeSearch(effort), seed=recipe.seed),
                score=ScoreMaker(models=[]),
            )
            checked = ReferenceMaker().make(pin(pipeline.prepare()))
            searches.append(pipeline.connect(checked, {label: sample.output[number]}))
        keys = [search.output[label] for search in searches]
        labels = LabelMaker(recipe=recipe).make(keys[: len(full)], keys[len(full) :], str(run.output), run.key)
        return [sample, *searches, labelled(labels, label)]
