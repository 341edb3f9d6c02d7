"""Options that several commands share, and printing their rows."""

import json
import re
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...core.errors import KilnflowError
from ...core.io.output import write_csv, write_json, write_table

if TYPE_CHECKING:
    from ...core.thermo.conditions import Conditions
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
Models = Annotated[
    str | None, Option(metavar="A,B", help="Models or trained folders; all (the five published), or none.")
]
Temperatures = Annotated[str | None, Option(metavar="K,K", help="From 300 to 2000. [default: 600,900,1200,1500,1800]")]
Precursors = Annotated[str | None, Option(metavar="A,B|FILE", help="Your own shelf. Name O2 if it may react.")]
Exclude = Annotated[str | None, Option(metavar="A,B|FILE", help="Precursors not to use.")]
Competitors = Annotated[str, Option(metavar="all|experimental", help="Which known phases compete with the target.")]
Atmosphere = Annotated[
    str | None, Option(help="air, oxygen, inert, or bar as in O2=0.2,CO2=1e-4. [default: as the paper]")
]
ByProducts = Annotated[str | None, Option(metavar="A,B", help="Solids that can be washed out, such as NaCl.")]
Recipes = Annotated[str, Option(metavar="paper|text-mined|FILE", help="The literature recipes.")]
Submit = Annotated[bool, Option("--submit", help="Send the work to the LaunchPad instead of running it here.")]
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


def chosen_query(query: str) -> dict[str, Any]:
    try:
        return dict(json.loads(query))
    except (ValueError, TypeError) as error:
        raise KilnflowError(f"--query must be a JSON object: {error}.") from None


def chosen_names(names: str | None) -> list[str] | None:
    return None if names is None else [name for name in _split(names) if name.lower() != "none"]


def take_conditions(given: dict[str, Any]) -> "Conditions":
    """Remove the options that describe the lab from a command's arguments, and return them as one object."""
    from ...core.thermo.conditions import PAPER_TEMPERATURES, Conditions

    temperatures, precursors = given.pop("temperatures"), given.pop("precursors")
    return Conditions(
        list(PAPER_TEMPERATURES) if temperatures is None else _numbers("--temperatures", temperatures),
        None if precursors is None else _formulas(precursors),
        _formulas(given.pop("exclude") or ""),
        given.pop("competitors"),
        given.pop("atmosphere"),
        _formulas(given.pop("by_products") or ""),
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


def _formulas(text: str) -> list[str]:
    """A list typed with commas, or the name of a file that holds one."""
    if not re.search(r"\.(csv|tsv|txt|xlsx)$", text.lower()):
        return _split(text)
    from ...core.io.shelf import read_shelf

    return read_shelf(text)


def _numbers(option: str, text: str) -> list[float]:
    try:
        return [float(part) for part in _split(text)]
    except ValueError:
        raise KilnflowError(f'{option} takes numbers separated by commas, not "{text}".') from None
