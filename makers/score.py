"""The scoring stage."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from ..core.documents import GroundState, Prediction
from ..core.formula import parse_formula
from ..core.predictors import Predictor, load_predictor, predict
from ..stores.records import load_records
from .stage import Partition, StageMaker, current_store, stage_job

BATCH = 256  # candidates between saves


@dataclass
class ScoreMaker(StageMaker):
    """Score each candidate with each model. Composition models also score those that have no ground state."""

    name: str = "score"
    models: list[str] = field(default_factory=lambda: ["synthnn"])

    def __post_init__(self) -> None:
        self.predictors()

    @property
    def partition(self) -> Partition:
        return "gpu" if any(predictor.needs_gpu for predictor in self.predictors()) else "cpu"

    def predictors(self) -> list[Predictor]:
        return [load_predictor(model) for model in self.models]

    @stage_job
    def make(self, ground_states: list[str], after: object = None) -> list[str]:
        records = load_records(current_store(), "ground_states", ground_states)
        keys = []
        for predictor in self.predictors():
            settings = {"model": predictor.name, **predictor.provenance()}
            children = [record.child("predictions", settings) for record in records]
            keys += self.run_stage("predictions", children, partial(_predictions, predictor))
        return keys


def _predictions(predictor: Predictor, states: list[GroundState]) -> Iterator[Prediction]:
    for start in range(0, len(states), BATCH):
        batch = states[start : start + BATCH]
        formulas = [parse_formula(state.formula) if state.formula else None for state in batch]
        for outcome in predict(predictor, formulas, [state.structure for state in batch]):
            if isinstance(outcome, str):
                yield Prediction(model=predictor.name, reason=outcome)
            else:
                yield Prediction(model=predictor.name, score=outcome)
