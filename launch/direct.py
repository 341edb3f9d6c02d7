"""`kilnflow relax` and `kilnflow fetch`, which need no flow and no store. Each imports only what it needs."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import KilnflowError
from ..core.settings import load_settings

if TYPE_CHECKING:
    from ..core.crystal import Crystal
    from ..core.documents import Candidate
    from ..core.io.inputs import Input

Rows = list[dict[str, Any]]


def relax(inputs: "Input | Iterable[Input]", output: str | Path, **options: Any) -> Rows:
    """Relax every structure into one extended XYZ file, in order. Returns a row per input, framed or not.

    ``options`` are those of `kilnflow.core.relaxation.relax.relax`.
    """
    from ..core.files import atomic_path
    from ..core.io.frames import write_frame
    from ..core.io.inputs import read_candidates
    from ..core.progress import track
    from ..core.relaxation.relax import relax as relax_crystals

    output = Path(output)
    if output.suffix.lower() not in (".extxyz", ".xyz") or output.is_dir():
        raise KilnflowError(f"{output}: the output is extended XYZ, so its name must end in .extxyz.")
    rows: Rows = []
    waiting: deque[dict[str, Any]] = deque()

    def structures(candidates: "Iterator[Candidate]") -> "Iterator[Crystal]":
        for candidate in candidates:
            rows.append(candidate.carried())
            if candidate.starts:
                waiting.append(rows[-1])
                yield candidate.starts[0]
            elif candidate.status == "ok":
                rows[-1].update(status="unsupported", reason="It is a formula, not a structure.")

    results = relax_crystals(structures(read_candidates(inputs)), **options)
    with atomic_path(output) as partial, partial.open("w", encoding="utf-8") as stream:
        for result in track(results, "relax"):
            row = waiting.popleft()
            row.update(result.model_dump(exclude={"structure"}))
            write_frame(stream, row["name"], result)
        if not stream.tell():
            reasons = [f"{row['name']}: {row['reason']}" for row in rows[:10]]
            raise KilnflowError("\n".join(["The input holds no structure to relax.", *reasons]))
    return rows


def fetch(reference: str | Path | None = None, models: Sequence[str] | None = None, refresh: bool = False) -> Rows:
    """Download and parse ahead, so that machines with no internet only read. ``refresh`` takes a new ``mp``."""
    from ..core.predictors import default_models, load_predictor
    from ..core.reference import load_reference
    from ..core.relaxation.chgnet import CHGNet

    source = str(reference or load_settings().reference)
    predictors = [load_predictor(model) for model in (default_models(source) if models is None else models)]
    known = load_reference(source, refresh)
    for predictor in predictors:
        predictor.fetch()
    CHGNet().fetch()
    rows = [{"item": f"reference {known.source}", "detail": f"{len(known)} phases, digest {known.digest}"}]
    return rows + [{"item": f"model {p.name}", "detail": p.provenance().get("weights")} for p in predictors]
