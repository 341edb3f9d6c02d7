"""The scoring stage."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ..core.documents import GroundState, Prediction
from ..core.formula import parse_formula
from ..core.iterables import chunks
from ..core.predictors import DEFAULT_MODELS, Predictor, load_predictors, predict, with_reference
from ..core.predictors.registry import locate_predictor
from ..core.settings import load_settings
from ..stores.records import load_records
from .reference import Pin, load_pinned
from .stage import Partition, StageMaker, current_store, stage_job

BATCH = 256  # candidates between saves


@dataclass
class ScoreMaker(StageMaker):
    """Score each candidate with each model. Composition models also score those that have no ground state.

    A score that came with a candidate stands, and a model of the same name is not run on it.
    """

    name: str = "score"
    models: list[str] = field(default_factory=lambda: list(DEFAULT_MODELS))
    given_source: str = "given with the input"  # what such scores record in place of their weights

    def __post_init__(self) -> None:
        self.models = [locate_predictor(model) for model in self.models]
        self.predictors()

    @property
    def partition(self) -> Partition:
        """The published models take a GPU if they find one, and queue for it only where the settings insist."""
        if self.models and load_settings().device == "cuda":
            return "gpu"
        return "gpu" if any(predictor.needs_gpu for predictor in self.predictors()) else "cpu"

    def predictors(self) -> list[Predictor]:
        return load_predictors(self.models)

    @stage_job
    def make(self, ground_states: list[str], after: object = None, reference: Pin | None = None) -> list[str]:
        records = load_records(current_store(), "ground_states", ground_states)
        keys = []
        source = load_pinned(reference).source if reference else load_settings().reference
        for predictor in with_reference(self.predictors(), source):
            settings = {"model": predictor.name, **predictor.provenance()}
            children = [
                r.child("predictions", settings) for r in records if predictor.name not in r.result.given_scores
            ]
            keys += self.run_stage("predictions", children, partial(_predictions, predictor))
        for model in sorted({model for record in records for model in record.result.given_scores}):
            settings = {"model": model, "weights": self.given_source, "bags": None}
            children = [r.child("predictions", settings) for r in records if model in r.result.given_scores]
            keys += self.run_stage("predictions", children, partial(_given_predictions, model))
        return keys


def _predictions(predictor: Predictor, states: list[GroundState]) -> Iterator[Prediction]:
    for batch in chunks(states, BATCH):
        formulas = [parse_formula(state.formula) if state.formula else None for state in batch]
        for outcome in predict(predictor, formulas, [state.structure for state in batch]):
            if isinstance(outcome, str):
                yield Prediction(model=predictor.name, reason=outcome)
            else:
                yield Prediction(model=predictor.name, score=outcome)


def _given_predictions(model: str, states: list[GroundState]) -> Iterator[Prediction]:
    return (Prediction(model=model, score=state.given_scores[model]) for state in states)
