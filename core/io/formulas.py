"""Files of formulas: a plain list, or a table that may also give each one's energy, volume and scores."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ..documents import Candidate
from ..errors import KilnflowError
from ..predictors.predictor import check_model_name
from ..reference.table import check_energy_and_volume
from ..typed_formula import parse_typed_formula
from .structures import structure_reader
from .tables import TableRow, find_table
from .text import OTHER_SPREADSHEET_TYPES, WORKBOOK_TYPES, file_type

_ENERGY, _VOLUME, _SCORE = "formation_energy_per_atom", "volume_per_atom", "score_"
_FILE_TYPES = (".csv", ".tsv", ".txt", "", *WORKBOOK_TYPES, *OTHER_SPREADSHEET_TYPES)


def from_formula(text: str) -> Candidate:
    return Candidate(name=text, formula=str(parse_typed_formula(text)))


def is_formula_file(path: Path) -> bool:
    return file_type(path.name) in _FILE_TYPES and not structure_reader(path.name)


def read_spellings(text: str, name: str) -> Iterator[tuple[str, str]]:
    """Only each row's name and its formula as typed, which is far quicker than `read_formulas`."""
    table = find_table(text, name)
    if table is None:
        return ((line, line) for line in _at_least_one(_lines(text), name))
    return map(_name_and_spelling, _at_least_one(table.rows, name))


def read_formulas(text: str, name: str) -> Iterator[Candidate]:
    table = find_table(text, name, known=(_ENERGY, _VOLUME))
    if table is None:
        if re.search(r"\S[,;\t]\s*[^\s,;]", next(_lines(text), "")):
            raise KilnflowError(f"{name} has several columns, but none is named formula.")
        return (_from_row(TableRow(name, {"formula": line}), []) for line in _at_least_one(_lines(text), name))
    if _ENERGY not in table.columns and (near := [c for c in table.columns if re.match("formation|e_?f(orm|$)", c)]):
        raise KilnflowError(f"{name}: if {near[0]} is in eV/atom, name it {_ENERGY}. To ignore it, remove it.")
    if _ENERGY in table.columns and _VOLUME not in table.columns and not {"volume", "nsites"} <= {*table.columns}:
        raise KilnflowError(f"{name} has {_ENERGY}, so it also needs a column {_VOLUME}.")
    score_columns = [column for column in table.columns if column.startswith(_SCORE)]
    for column in score_columns:
        check_model_name(column.removeprefix(_SCORE), name)
        if score_columns.count(column) > 1:
            raise KilnflowError(f"{name} has two columns named {column}.")
    return (_from_row(row, score_columns) for row in _at_least_one(table.rows, name))


def _at_least_one(rows: Iterator[Any], name: str) -> Iterator[Any]:
    if (first := next(rows, None)) is None:
        raise KilnflowError(f"{name} lists no formulas.")
    return chain([first], rows)


def _lines(text: str) -> Iterator[str]:
    lines = (line.strip().strip('"') for line in text.splitlines())
    return (line for line in lines if line and line[0] != "#")


def _name_and_spelling(row: TableRow) -> tuple[str, str]:
    spelling = row.text("formula")
    return row.text("name") or spelling or row.where, spelling


def _from_row(row: TableRow, score_columns: list[str]) -> Candidate:
    name, text = _name_and_spelling(row)
    fields: dict[str, Any] = {"name": name}
    try:
        fields["formula"] = str(parse_typed_formula(text))
        if score_columns:
            fields["given_scores"] = _scores(row, score_columns)
        if _ENERGY in row.cells and (energy := row.number(_ENERGY)) is not None:
            fields[_ENERGY], fields[_VOLUME] = check_energy_and_volume(row.where, energy, _volume_per_atom(row))
    except KilnflowError as error:
        return Candidate(**fields, status="unreadable", reason=str(error))
    return Candidate(**fields)


def _volume_per_atom(row: TableRow) -> float | None:
    if _VOLUME in row.cells:
        return row.number(_VOLUME)
    cell, sites = row.number("volume"), row.number("nsites")  # the paper's layout
    if cell and sites and 0 < cell < sites:  # Å³ and atoms
        raise KilnflowError(f'{row.where}: volume is "{row.text("volume")}". Give Å³, with no thousands separator.')
    return cell / sites if cell and sites else None


def _scores(row: TableRow, columns: list[str]) -> dict[str, float]:
    scores = {}
    for column in columns:
        if (score := row.number(column)) is not None:
            if not 0 <= score <= 1:
                raise KilnflowError(f"{row.where}: {column} is {score:g}, but a score lies between 0 and 1.")
            scores[column.removeprefix(_SCORE)] = score
    return scores
