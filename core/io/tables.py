"""Tables as spreadsheets save them: any usual separator or letter case, a title, empty rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..errors import KilnflowError

MAX_TITLE_LINES = 50

_ALIASES = {
    "formula_pretty": "formula",
    "pretty_formula": "formula",
    "reduced_formula": "formula",
    "chemical_formula": "formula",
    "composition": "formula",
    "target": "formula",
    "precursor": "formula",
    "tm_precursor": "precursor",
}
_OUR_UNITS = re.compile(r"[(\[]\s*(ev|(a|å|ang)\^?[3³]|k)(\s*/\s*atom)?\s*[)\]]$")
_TRUTH = {"true": True, "yes": True, "1": True, "1.0": True}
_TRUTH |= {"false": False, "no": False, "0": False, "0.0": False, "": False}
_BLANKS = {"", "nan", "na", "n/a", "#n/a", "none", "null"}
_END = "\x03"  # read after the last line: a quote that is never closed swallows it


class TableRow(NamedTuple):
    """One row, whose errors say where it is."""

    where: str
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column, "").strip()

    def number(self, column: str) -> float | None:
        """The cell as a number, or None if it is empty. A lone comma is a decimal point."""
        text = self.text(column)
        if text.lower() in _BLANKS:
            return None
        digits = re.sub(r"(?<=\d)[ '](?=\d{3}\b)", "", unicodedata.normalize("NFKC", text))
        digits = re.sub(r",(?=\d{3}\.\d*$)|\.(?=\d{3},\d*$)", "", digits)
        try:
            value = float(digits.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise KilnflowError(f'{self.where}: {column} is "{text}", which is not a number.')
        return value

    def flag(self, column: str) -> bool:
        text = self.text(column)
        if text.lower() not in _TRUTH:
            raise KilnflowError(f'{self.where}: {column} is "{text}"; write true or false.')
        return _TRUTH[text.lower()]


class Table(NamedTuple):
    columns: list[str]
    rows: Iterator[TableRow]


def find_table(text: str, name: str, known: Collection[str] = ()) -> Table | None:
    """The table whose header has a ``formula`` column, or None if ``text`` has no such header.

    A ``known`` column that is repeated, or labelled with a unit other than ours, is refused.
    """
    lines = io.StringIO(text)
    for header_line, line in enumerate(islice(lines, MAX_TITLE_LINES), start=1):
        headers = {separator: _column_names(line[:10_000], separator) for separator in ",;\t|"}
        matching = [separator for separator, columns in headers.items() if "formula" in columns]
        if matching:
            separator = max(matching, key=lambda separator: len(headers[separator]))
            columns = headers[separator]
            _check_columns(columns, {"formula", *known}, name)
            return Table(columns, _rows(lines, separator, columns, name, header_line))
    return None


def _column_names(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    names = [re.sub(r"[\s_-]+", "_", _OUR_UNITS.sub("", cell.lower().strip()).strip()) for cell in cells]
    names = [re.sub("^predictions/", "score_", name) for name in names]  # the paper's Table S2
    for alias, name in _ALIASES.items():
        if alias in names and name not in names:
            names[names.index(alias)] = name
    return names


def _check_columns(columns: list[str], known: set[str], name: str) -> None:
    for column in columns:
        if column in known and columns.count(column) > 1:
            raise KilnflowError(f"{name} has two columns named {column}.")
        labelled = re.fullmatch(r"(\w+?)_?[(\[](.*)[)\]]", column)
        if labelled and labelled[1] in known:
            raise KilnflowError(f"{name}: {labelled[1]} is in {labelled[2]}. Use eV/atom and Å³/atom.")


def _rows(lines: io.StringIO, separator: str, columns: list[str], name: str, skipped: int) -> Iterator[TableRow]:
    reader = csv.reader(chain(lines, [_END]), delimiter=separator, skipinitialspace=True)
    line = skipped + 1  # on which the next row starts
    try:
        for cells in reader:
            where, line = f"{name}, line {line}", skipped + reader.line_num + 1
            if cells == [_END]:
                continue
            if cells and cells[-1].endswith(_END):
                raise KilnflowError(f"{where} has a quotation mark that is never closed.")
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise KilnflowError(f"{where} has more cells than the header.")
            if any(cell.strip() for cell in cells):
                yield TableRow(where, dict(zip(columns, cells, strict=False)))
    except csv.Error as error:
        raise KilnflowError(f"{name}, line {line}: {error}.") from error
