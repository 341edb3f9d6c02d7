"""`kilnflow score`, which needs no flow and no store."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from ..core.formula import parse_formula
from ..core.io.inputs import Input, read_candidates
from ..core.predictors import load_predictor, predict
from ..core.progress import track

Rows = list[dict[str, Any]]

SCORE_BATCH = 4096


def score(inputs: Input | Iterable[Input], models: Sequence[str] = ("synthnn",)) -> Rows:
    """One row per input, with each model's score. Structures are scored as they are given."""

    predictors = [load_predictor(model) for model in models]
    candidates = iter(track(read_candidates(inputs), "score"))
    rows: Rows = []
    while batch := list(islice(candidates, SCORE_BATCH)):
        formulas = [parse_formula(c.formula) if c.formula else None for c in batch]
        structures = [c.structures[0] if c.structures else None for c in batch]
        outcomes = {f"score_{p.name}": predict(p, formulas, structures) for p in predictors}
        for index, candidate in enumerate(batch):
            row: dict[str, Any] = {"name": candidate.name, "formula": candidate.formula}
            reasons = []
            for column, scores in outcomes.items():
                refused = isinstance(scores[index], str)
                row[column] = None if refused else scores[index]
                reasons += [candidate.reason or str(scores[index])] if refused else []
            rows.append(row | {"reason": " ".join(dict.fromkeys(reasons)) or None})
    return rows
