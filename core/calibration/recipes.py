"""Literature recipes, from a table or from the text-mined dataset."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from ..documents import Document
from ..errors import KilnflowError
from ..formula import chemsys, parse_formula
from ..io.tables import TableRow, find_table
from ..io.text import read_text
from ..reference.sources import PAPER_SNAPSHOT
from ..typed_formula import parse_typed_formula

DEFAULT_TEMPERATURE = 1073.0  # K, where none is reported
PAPER_RECIPES = replace(
    PAPER_SNAPSHOT,
    path="synth_assess/data/results_data/tm_rxns.csv",
    git_blob="b9b50e956e3cb34a5f5fdfcd4ecf3a6c06e117a8",
)
_REACTION_COLUMNS = ("precursors", "reactants", "reaction", "rxn")
_KELVIN_OR_CELSIUS = r"(_k|_?[(\[]?°?c[)\]]?)?"


class Recipe(Document):
    target: str
    precursors: list[str]  # O2 included, if it is taken up
    temperature: float  # K
    dois: list[str] = Field(default_factory=list)


class RecipeSet(NamedTuple):
    recipes: list[Recipe]
    dropped: Counter[str]  # by the first filter that each failed


def read_recipe_table(path: Path) -> list[Recipe]:
    """Columns: target; precursors or reaction; optionally temperature (in K) or temperature_c, and doi."""
    if not path.is_file():
        raise KilnflowError(f'There is no recipe file {path}. Give a table, "paper" or "text-mined".')
    table = find_table(read_text(path), path.name)
    column = next((column for column in _REACTION_COLUMNS if table and column in table.columns), None)
    if table is None or column is None:
        raise KilnflowError(f"{path.name} needs a column target, and one named precursors or reaction.")
    heat = _temperature_column(table.columns, path.name)
    return [_from_row(row, column, heat) for row in table.rows]


def _temperature_column(columns: list[str], name: str) -> str:
    """One that is nearly named so is refused, or every recipe would get the default temperature."""
    named = [column for column in columns if re.fullmatch(f"temp(erature)?{_KELVIN_OR_CELSIUS}", column)]
    near = [column for column in columns if re.search(f"(^|_)temp|^t{_KELVIN_OR_CELSIUS}$", column)]
    if near and not named:
        raise KilnflowError(f'{name}: name the column "{near[0]}" temperature (in K) or temperature_c.')
    return named[0] if named else "temperature"


def _from_row(row: TableRow, column: str, heat: str) -> Recipe:
    temperature = row.number(heat)
    if re.fullmatch(r"\d[.,]\d{3}", row.text(heat)):
        raise KilnflowError(f'{row.where}: write the temperature "{row.text(heat)}" with no thousands separator.')
    if temperature is not None and "c" in heat:
        temperature += 273.15
    terms = re.split(r"[+,;]", re.split(r"-+>|=|→", row.text(column))[0])
    try:
        return Recipe(
            target=str(parse_typed_formula(row.text("formula"))),
            precursors=sorted({str(parse_typed_formula(re.sub(r"^\s*[\d./]+", "", term))) for term in terms}),
            temperature=DEFAULT_TEMPERATURE if temperature is None else temperature,
            dois=row.text("doi").split(),
        )
    except KilnflowError as error:
        raise KilnflowError(f"{row.where}: {error}") from None


def load_recipes(source: str | Path = "paper") -> RecipeSet:
    """``"paper"`` is its Table S1, ``"text-mined"`` Kononova's dataset under its filters, and anything else a table."""
    if source == "text-mined":
        from .text_mined import filter_recipes

        return filter_recipes()
    return RecipeSet(read_recipe_table(PAPER_RECIPES.fetch() if source == "paper" else Path(source)), Counter())


def is_ternary_oxide(target: str) -> bool:
    elements = parse_formula(target).elements
    return len(elements) == 3 and "O" in elements


def ternary_oxide_systems(recipes: Iterable[Recipe]) -> list[str]:
    """The systems in which the paper looked for new materials: those whose precursors are known."""
    return sorted({chemsys(parse_formula(r.target).elements) for r in recipes if is_ternary_oxide(r.target)})
