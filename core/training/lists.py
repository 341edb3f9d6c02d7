"""Lists of formulas to train on."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import KilnflowError
from ..formula import Formula, parse_formula
from ..io.formulas import read_spellings
from ..io.text import read_text
from ..predictors.bulk_formulas import parse_typed_formulas


def read_list(path: Path) -> list[Formula]:
    """The formulas of a plain list or a table."""
    if not path.is_file():
        raise KilnflowError(f"There is no file {path}.")
    return parse_listed([spelt for _, spelt in read_spellings(read_text(path), path.name)], path.name)


def parse_listed(spellings: Sequence[str], where: str) -> list[Formula]:
    """A database's formulas were not typed, so what looks like a slip, as SNF3 does, is none."""
    try:
        return [
            quick or parse_formula(text)
            for quick, text in zip(parse_typed_formulas(spellings)[0], spellings, strict=True)
        ]
    except KilnflowError as error:
        raise KilnflowError(f"{where}: {error}") from None
