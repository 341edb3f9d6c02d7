"""Rows as CSV or JSON for programs, and as a table for people."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import IO, Any

Rows = Sequence[dict[str, Any]]

TABLE_ROWS = 100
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


def write_json(rows: Iterable[dict[str, Any]], stream: IO[str]) -> None:
    """A list with one row on each line."""
    stream.write("[")
    for index, row in enumerate(rows):
        stream.write((",\n" if index else "\n") + json.dumps(row))
    stream.write("\n]\n")


def write_csv(rows: Iterable[dict[str, Any]], columns: Sequence[str], stream: IO[str]) -> None:
    """Lists and documents become JSON, and text that a spreadsheet would run gets a leading quote."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(row.get(column)) for column in columns] for row in rows)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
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
    return "T\nK" if column == "temperature" else column


def _table_cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if column in _SHOWN_IN_MEV:
        return str(round(1000 * value))
    if isinstance(value, float):
        return f"{value:g}" if column == "temperature" else f"{value:.3f}"
    return "".join(character if character.isprintable() else " " for character in str(value))
