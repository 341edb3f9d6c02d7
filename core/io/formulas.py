"""Files of formulas: a plain list, or a table that may also give each one's energy and volume."""

from collections.abc import Iterator

from ..documents import Candidate
from ..errors import KilnflowError
from ..formula import parse_typed_formula
from ..reference.table import check_energy_and_volume
from .tables import TableRow, find_table

_ENERGY, _VOLUME = "formation_energy_per_atom", "volume_per_atom"


def from_formula(text: str) -> Candidate:
    return Candidate(name=text, formula=str(parse_typed_formula(text)))


def read_formulas(text: str, name: str) -> Iterator[Candidate]:
    table = find_table(text, name, known=(_ENERGY, _VOLUME))
    if table is None:
        lines = (line.strip().strip('"') for line in text.splitlines())
        rows: Iterator[TableRow] = (TableRow(name, {"formula": line}) for line in lines if line and line[0] != "#")
    elif _ENERGY in table.columns and _VOLUME not in table.columns and not {"volume", "nsites"} <= {*table.columns}:
        raise KilnflowError(f"{name} has {_ENERGY}, so it also needs a column {_VOLUME}.")
    else:
        rows = table.rows
    return map(_from_row, rows)


def _from_row(row: TableRow) -> Candidate:
    name, formula = row.text("name") or row.text("formula") or row.where, None
    try:
        formula = str(parse_typed_formula(row.text("formula")))
        if _ENERGY not in row.cells or (energy := row.number(_ENERGY)) is None:
            return Candidate(name=name, formula=formula)
        if _VOLUME in row.cells:
            volume = row.number(_VOLUME)
        else:  # the paper's layout
            cell, sites = row.number("volume"), row.number("nsites")
            volume = cell / sites if cell and sites else None
        energy, volume = check_energy_and_volume(row.where, energy, volume)
        return Candidate(name=name, formula=formula, formation_energy_per_atom=energy, volume_per_atom=volume)
    except KilnflowError as error:
        return Candidate(name=name, formula=formula, status="unreadable", reason=str(error))
