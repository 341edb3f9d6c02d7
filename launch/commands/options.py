"""Options that several commands share, and printing their rows."""

import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...core.errors import KilnflowError
from ...core.io.output import write_csv, write_json, write_table

if TYPE_CHECKING:
    from ...core.thermo.routes import Conditions
    from ...core.thermo.selectivity import Criteria


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Structure files, folders, zips, tables or formulas.")]
Output = Annotated[Format, Option("--format", case_sensitive=False, help="CSV and JSON hold every row, in eV/atom.")]
Store = Annotated[str | None, Option(metavar="PATH|URI", help="A SQLite file or a MongoDB URI. [default: kilnflow.db]")]
Reference = Annotated[str | None, Option(metavar="paper|mp|PATH", help="The known phases. [default: paper]")]
Bundled = Annotated[bool, Option("--bundled", help="Use the reference that ships in the package; download nothing.")]
Models = Annotated[str | None, Option(metavar="A,B", help="Synthesizability models, or none.")]
Temperatures = Annotated[str | None, Option(metavar="K,K", help="From 300 to 2000. [default: 600,900,1200,1500,1800]")]
Precursors = Annotated[str | None, Option(metavar="A,B", help="Use exactly these precursors. Name O2 if it may react.")]
Weights = Annotated[str | None, Option(metavar="W,W,W", help="Of ΔG_rxn, C1 and C2 in Γ. [default: 0.16,0.56,0.28]")]
Fmax = Annotated[float, Option(help="Relax until no force exceeds this, in eV/Å.")]
MaxSteps = Annotated[int, Option(help="Give up relaxing a structure after this many steps.")]

MATERIAL_COLUMNS = [
    "name",
    "formula",
    "verdict",
    "energy_above_hull",
    "gamma_opt",
    "temperature",
    "reaction",
    "space_group",
]


def chosen_reference(reference: str | None, bundled: bool) -> str | None:
    if bundled and reference:
        raise KilnflowError("Give --reference or --bundled, not both.")
    return "bundled" if bundled else reference


def chosen_models(models: str | None) -> list[str] | None:
    return None if models is None else [name for name in _split(models) if name.lower() != "none"]


def chosen_conditions(temperatures: str | None, precursors: str | None) -> "Conditions":
    from ...core.thermo.routes import PAPER_TEMPERATURES, Conditions

    return Conditions(
        list(PAPER_TEMPERATURES) if temperatures is None else _numbers("--temperatures", temperatures),
        None if precursors is None else _split(precursors),
    )


def chosen_criteria(weights: str | None, **bounds: float) -> "Criteria":
    from ...core.thermo.selectivity import Criteria

    values = [] if weights is None else _numbers("--weights", weights)
    if weights is not None and len(values) != 3:
        raise KilnflowError("--weights takes three numbers: those of ΔG_rxn, C1 and C2.")
    return Criteria(*values, **bounds)


def show(rows: Sequence[dict[str, Any]], output: Format, brief: Sequence[str] | None = None) -> None:
    """Print rows. The table for people has the ``brief`` columns, with any scores and reasons."""
    columns = list({column: None for row in rows for column in row}) or list(brief or [])
    if output == Format.json:
        write_json(rows, sys.stdout)
    elif output == Format.csv:
        write_csv(rows, columns, sys.stdout)
    else:
        if brief:
            columns = [*brief, *(column for column in columns if column.startswith("score_")), "reason"]
        if all(row.get("name") == row.get("formula") for row in rows):
            columns = [column for column in columns if column != "name"]
        write_table(rows, columns, sys.stdout)


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _numbers(option: str, text: str) -> list[float]:
    try:
        return [float(part) for part in _split(text)]
    except ValueError:
        raise KilnflowError(f'{option} takes numbers separated by commas, not "{text}".') from None
