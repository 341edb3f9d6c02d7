"""`train`, with one command for each kind of model."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from typer import Option, Typer

from ...core.errors import KilnflowError
from . import options as o

app = Typer(
    name="train", help="Train a synthesizability model into a folder that --models takes.", no_args_is_help=True
)

Folder = Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="A new folder. Give it again to resume.")]
Name = Annotated[str, Option(help="Its column is score_NAME.")]
Seed = Annotated[int, Option(min=0)]
Listed = Annotated[str, Option(metavar="paper|FILE", help="A list or a table of formulas.")]
Records = Annotated[
    str, Option(metavar="paper|FOLDER", help="Chat records, such as those in a PU model's chat folder.")
]
PerClass = Annotated[int | None, Option(min=1, help="Sample so many records of each class. [default: all]")]

_BOOKKEEPING = ("key", "run_key", "kind", "step", "schema_version", "provenance", "created_at")


@app.command()
def pu(
    folder: Folder,
    positives: Listed = "paper",
    unlabelled: Listed = "paper",
    bags: int = 100,
    bags_per_job: Annotated[int, Option(help="They are trained together.")] = 10,
    layers: int = 5,
    width: int = 450,
    epochs: int = 30,
    batch_size: int = 256,
    learning_rate: float = 1e-3,
    threshold: Annotated[
        str, Option(metavar="prior|paper|SCORE", help="Unlabelled formulas up to it are reliable negatives.")
    ] = "prior",
    name: Name = "pu_retrained",
    seed: Seed = 0,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """A positive-unlabelled ensemble, its reliable negatives, and their chat records."""
    _train("training.pu:PUBagging", locals() | {"threshold": _threshold(threshold)})


@app.command()
def llm(
    folder: Folder,
    base: Annotated[
        str, Option(help="qwen3-14b, deepseek-r1-14b, gpt-oss-20b, a name on the Hugging Face hub, or a folder.")
    ] = "qwen3-14b",
    data: Records = "paper",
    epochs: int = 10,
    batch_size: int = 64,
    accumulation: Annotated[int, Option(help="Batches per step.")] = 20,
    learning_rate: float = 2e-4,
    rank: Annotated[int, Option(help="LoRA's r.")] = 64,
    alpha: Annotated[int, Option(help="LoRA's alpha.")] = 128,
    focal_gamma: float = 2.0,
    positive_weight: Annotated[float, Option(help="In the focal loss; use 1 with a balanced sample.")] = 7.5,
    train_per_class: PerClass = None,
    valid_per_class: PerClass = None,
    name: Name = "llm",
    seed: Seed = 0,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """A QLoRA adapter with which a chat model answers P or N."""
    _train("training.qlora:QLoRA", locals())


@app.command()
def kin(
    folder: Folder,
    data: Records = "paper",
    trees: int = 600,
    name: Name = "kin",
    seed: Seed = 0,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """Boosted trees on composition: the language model's cheap rival."""
    _train("training.kin:KinTrees", locals())


@app.command()
def kiln(
    folder: Folder,
    full_labels: Annotated[int, Option(help="New formulas to search at the default effort.")] = 500,
    quick_labels: Annotated[int, Option(help="... and at the quick one.")] = 2700,
    quick_effort: float = 0.3,
    held_out: Annotated[str, Option(metavar="paper|none|A-B-O,...", help="Systems not to learn from.")] = "paper",
    reference: Annotated[str, Option(metavar="bundled|paper|mp|PATH", help="The known phases.")] = "bundled",
    name: Annotated[str, Option(help="kiln, or kiln_ and more.")] = "kiln",
    seed: Seed = 0,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """A model of the thermodynamic verdict. The defaults give the one that ships."""
    _train("kiln.recipe:KilnRecipe", locals() | {"held_out": o.chosen_names(held_out)})


def _threshold(text: str) -> float | None:
    from ...core.training.pu import PAPER_THRESHOLD

    named = {"prior": None, "paper": PAPER_THRESHOLD}
    try:
        return named[text.lower()] if text.lower() in named else float(text)
    except ValueError:
        raise KilnflowError(f'--threshold is prior, paper or a number, not "{text}".') from None


def _train(recipe: str, settings: dict[str, Any]) -> None:
    from ..training import train

    folder, store, submit, output = map(settings.pop, ("folder", "store", "submit", "output"))
    rows = train(resolve_name(f"kilnflow.core.{recipe}")(**settings), folder, store=store, submit=submit)
    if output == o.Format.table and not submit:
        rows = [{"quantity": name, "value": value} for name, value in rows[-1].items() if name not in _BOOKKEEPING]
    o.show(rows, output)
