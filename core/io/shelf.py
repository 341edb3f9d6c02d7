"""A lab's inventory as a list of precursors."""

import re
from pathlib import Path

from ..errors import KilnflowError
from ..typed_formula import parse_typed_formula
from .formulas import read_spellings
from .text import read_text

_POLYMORPH = re.compile(r"^[α-ω]\s*-|\s\([A-Za-z][a-z]{3,}\)$")  # as in α-Al2O3 and TiO2 (anatase)


def read_shelf(file: str | Path) -> list[str]:
    """The formulas of a list or a table. A row with none, such as that of a grease, is passed over."""
    if not (path := Path(file).expanduser()).is_file():
        raise KilnflowError(f"There is no file {path}.")
    formulas = []
    for name, spelt in read_spellings(read_text(path), path.name):
        try:
            formulas += [str(parse_typed_formula(_POLYMORPH.sub("", spelt)))] if spelt else []
        except KilnflowError as error:
            raise KilnflowError(f"{path.name}, {name}: {error}") from None
    return formulas
