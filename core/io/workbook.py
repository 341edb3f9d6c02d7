"""An Excel workbook's table as text, so that the readers of CSV files read it too."""

import csv
import io
import warnings
from pathlib import Path
from typing import Any

from ..errors import KilnflowError
from . import limits
from .archives import open_archive
from .tables import find_table


def read_workbook(path: Path) -> str:
    """The visible sheet that has a column of formulas, or else the first."""
    sheets = _visible_sheets(path)
    tables = [title for title, text in sheets.items() if find_table(text, path.name)]
    if len(tables) > 1:
        raise KilnflowError(f"{path.name} has a table in each of {', '.join(tables)}. Hide all sheets but one.")
    return sheets[tables[0]] if tables else next(iter(sheets.values()), "")


def _visible_sheets(path: Path) -> dict[str, str]:
    from openpyxl import load_workbook

    try:
        with open_archive(path) as archive, path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_FILE_BYTES:
                raise limits.TooLarge(f"{path.name} holds more than {limits.MAX_FILE_BYTES >> 20} MiB. Split it.")
            sheets = load_workbook(stream, read_only=True, data_only=True).worksheets
            return {sheet.title: _as_text(sheet) for sheet in sheets if sheet.sheet_state == "visible"}
    except (limits.TooLarge, MemoryError):
        raise
    except Exception as error:  # openpyxl raises anything on a damaged file
        raise KilnflowError(f"{path.name} is not a readable Excel workbook ({error}). Save it as CSV.") from error


def _as_text(sheet: Any) -> str:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut the table short
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(sheet.iter_rows(values_only=True))
    return text.getvalue()
