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
    """Download, parse and compile ahead, so that offline machines only read. ``refresh`` takes a new ``mp``."""
    from ..core.predictors import default_models, load_predictors, with_reference
    from ..core.reference import load_reference
    from ..core.relaxation.chgnet import CHGNet
    from ..core.relaxation.chgnet.checkpoints import CHECKPOINTS

    source = str(reference or load_settings().reference)
    chosen = load_predictors(default_models(source) if models is None else models)
    known = load_reference(source, refresh)
    predictors = with_reference(chosen, source)
    for predictor in predictors:
        predictor.fetch()
    for version in CHECKPOINTS:
        CHGNet(version).fetch()
    _compile_kernels()
    rows = [{"item": f"reference {known.source}", "detail": f"{len(known)} phases, digest {known.digest}"}]
    return rows + [{"item": f"model {p.name}", "detail": p.provenance().get("weights")} for p in predictors]


def _compile_kernels() -> None:
    """numba compiles each kernel on its first call and keeps it, so a tiny search and route compile them all."""
    from ..core.documents import Candidate
    from ..core.formula import parse_formula
    from ..core.generation.generator import generate_structures
    from ..core.generation.search import ChargeSearch
    from ..core.reference import Phase
    from ..core.thermo.conditions import Conditions
    from ..core.thermo.explain import explain
    from ..core.thermo.network import KnownPhases, ReactionNetwork

    list(generate_structures([Candidate(name="MgO", formula="MgO")], ChargeSearch(effort=0.2), max_atoms=4))
    target, *shelf = (Phase(parse_formula(text), -3.0, 10.0) for text in ("MgO", "Mg", "O2"))
    network = ReactionNetwork(KnownPhases(shelf, [phase.formula for phase in shelf], Conditions()), target)
    explain(network, *next(network.routes_on_interfaces()), 0)
