"""Rows as CSV or JSON for programs, and as a table for people."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import IO, Any

from ..iterables import chunks

Rows = Sequence[dict[str, Any]]

TABLE_ROWS = 100
_ROWS_PER_WRITE = 512  # a stream may be unbuffered
_RUN_BY_SPREADSHEETS = frozenset("=+-@\t\r")  # as the first character of a cell
_SHOWN_IN_MEV = {
    "energy_above_hull": "E_hull",
    "decomposition_energy": "E_decomp",
    "gamma_opt": "Γ_opt",
    "gamma_obs": "Γ_obs",
    "gamma": "Γ",
    "dg_rxn": "ΔG_rxn",
    "c1": "C1",
    "c2": "C2",
}
_UNITS = {
    "energy_per_atom": "eV/atom",
    "formation_energy_per_atom": "eV/atom",
    "volume_per_atom": "Å³/atom",
    "max_force": "eV/Å",
}


def write_json(rows: Iterable[dict[str, Any]], stream: IO[str]) -> None:
    """A list with one row on each line."""
    stream.write("[")
    for index, chunk in enumerate(chunks(rows, _ROWS_PER_WRITE)):
        stream.write((",\n" if index else "\n") + ",\n".join(map(json.dumps, chunk)))
    stream.write("\n]\n")


def write_csv(rows: Iterable[dict[str, Any]], columns: Sequence[str], stream: IO[str]) -> None:
    """Lists and documents become JSON, and text that a spreadsheet would run gets a leading quote."""
    csv.writer(stream, lineterminator="\n").writerow(map(_csv_cell, columns))
    for chunk in chunks(rows, _ROWS_PER_WRITE):
        cells = [_csv_column([row.get(column) for row in chunk]) for column in columns]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(zip(*cells, strict=True))
        stream.write(text.getvalue())


def _csv_column(values: list[Any]) -> Iterable[Any]:
    """`_csv_cell` of each, passed over for the many columns that it would not change."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float} or (kinds == {str} and _RUN_BY_SPREADSHEETS.isdisjoint([v[0] for v in values if v])):
        return values
    return map(_csv_cell, values)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value[:1] in _RUN_BY_SPREADSHEETS else value
    return json.dumps(value) if isinstance(value, list | dict) else value


def write_table(rows: Rows, columns: Sequence[str], stream: IO[str]) -> None:
    """The top rows, with energies in meV/atom. Columns that are empty in all of them are left out."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    shown = rows[:TABLE_ROWS]
    columns = [column for column in columns if any(row.get(column) is not None for row in shown)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        numeric = any(isinstance(row.get(column), int | float) for row in shown)
        table.add_column(Text(_heading(column)), justify="right" if numeric else "left", overflow="fold")
    for row in shown:
        table.add_row(*(Text(_table_cell(column, row.get(column))) for column in columns))
    console = Console(file=stream, width=None if stream.isatty() else 1000)
    with console.capture() as capture:
        console.print(table if shown else "No rows.")
    stream.writelines(line.rstrip() + "\n" for line in capture.get().splitlines())
    if len(rows) > len(shown):
        stream.write(f"... and {len(rows) - len(shown)} more rows, which --format csv or json includes.\n")


def _heading(column: str) -> str:
    if column in _SHOWN_IN_MEV:
        return f"{_SHOWN_IN_MEV[column]}\nmeV/atom"
    if column in _UNITS:
        return f"{column}\n{_UNITS[column]}"
    return "T\nK" if column == "temperature" else column


def _table_cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if column in _SHOWN_IN_MEV:
        return str(round(1000 * value))
    if isinstance(value, float):
        return f"{value:g}" if column == "temperature" else f"{value:.3f}"
    return "".join(character if character.isprintable() else " " for character in str(value))
