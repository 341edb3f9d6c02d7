"""`kilnflow score`, which needs no flow and no store."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..core.crystal import Crystal
from ..core.documents import Candidate
from ..core.errors import KilnflowError
from ..core.formula import Formula, parse_formula
from ..core.io.formulas import is_formula_file, read_spellings
from ..core.io.inputs import Input, read_candidates
from ..core.io.text import read_text
from ..core.iterables import chunks
from ..core.predictors import DEFAULT_MODELS, load_predictors, predict, with_reference
from ..core.predictors.bulk_formulas import parse_typed_formulas
from ..core.progress import track
from ..core.settings import load_settings

Row = dict[str, Any]

BATCH = 1024


class Batch(NamedTuple):
    names: Sequence[str]
    texts: Sequence[str | None]  # the formulas in their standard spelling
    formulas: Sequence[Formula | None]
    structures: Sequence[Crystal | None]
    problems: dict[int, str]  # what is wrong with an input, by position


def score(
    inputs: Input | Iterable[Input], models: str | Sequence[str] = DEFAULT_MODELS, reference: str | Path | None = None
) -> list[Row]:
    """One row per input, with each model's score, weights and number of bags. Structures are not relaxed.

    Of the built-in models only ``kiln`` reads the ``reference``.
    """
    return list(stream_scores(inputs, models, reference))


def stream_scores(
    inputs: Input | Iterable[Input], models: str | Sequence[str], reference: str | Path | None
) -> Iterator[Row]:
    """The rows of `score` as they are ready, for inputs too long to hold."""
    predictors = with_reference(load_predictors(models), reference or load_settings().reference)
    if not predictors:
        raise KilnflowError("Name at least one model.")
    for predictor in predictors:
        predictor.fetch()
    provenance = {
        f"{field}_{predictor.name}": predictor.provenance().get(field)
        for predictor in predictors
        for field in ("weights", "bags")
    }
    blank = dict.fromkeys([*(f"score_{predictor.name}" for predictor in predictors), "reason"]) | provenance
    for batch in _read(inputs):
        rows = [{"name": name, "formula": text, **blank} for name, text in zip(batch.names, batch.texts, strict=True)]
        for predictor in predictors:
            column = f"score_{predictor.name}"
            for index, outcome in enumerate(predict(predictor, batch.formulas, batch.structures)):
                row = rows[index]
                if not isinstance(outcome, str):
                    row[column] = outcome
                elif (reason := batch.problems.get(index, outcome)) not in (row["reason"] or ""):
                    row["reason"] = f"{row['reason']} {reason}" if row["reason"] else reason
        yield from rows


def _read(inputs: Input | Iterable[Input]) -> Iterator[Batch]:
    """Files of formulas skip the making of candidates, which would take longer than their scoring."""
    files = [inputs] if isinstance(inputs, str | Path) else inputs
    if isinstance(files, list | tuple) and all(
        isinstance(file, str | Path) and os.path.isfile(file) and is_formula_file(Path(file))  # noqa: PTH113
        for file in files
    ):
        rows = chain.from_iterable(read_spellings(read_text(path), path.name) for path in map(Path, files))
        return map(_from_spellings, chunks(track(rows, "score"), BATCH))
    return map(_from_candidates, chunks(track(read_candidates(inputs), "score"), BATCH))


def _from_spellings(rows: list[tuple[str, str]]) -> Batch:
    names, typed = zip(*rows, strict=True)
    formulas, texts, problems = parse_typed_formulas(typed)
    return Batch(names, texts, formulas, [None] * len(rows), problems)


def _from_candidates(candidates: list[Candidate]) -> Batch:
    return Batch(
        [c.name for c in candidates],
        [c.formula for c in candidates],
        [parse_formula(c.formula) if c.formula else None for c in candidates],
        [c.structures[0] if c.structures else None for c in candidates],
        {index: c.reason for index, c in enumerate(candidates) if c.reason},
    )
