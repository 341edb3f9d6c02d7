"""From whatever a user hands over to a stream of candidates. One bad file is one row with a reason."""

import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from ..crystal import Crystal
from ..documents import Candidate
from ..errors import KilnflowError
from .formulas import from_formula, read_formulas
from .structures import attempt, from_atoms, from_crystal, from_structure, structure_reader
from .text import decode, file_type, read_content, read_text

Input = Any  # a path, a formula, or a Candidate, Crystal, pymatgen Structure or ASE Atoms

_FORMULA_FILE_TYPES = (".csv", ".tsv", ".txt", "")


def read_candidates(inputs: Input | Iterable[Input]) -> Iterator[Candidate]:
    """The candidates in files, folders, zip archives, typed formulas and structure objects, in order.

    A missing file or a mistyped formula is refused at once. Files are read as the stream is consumed.
    """
    single = (
        isinstance(inputs, str | Path | Candidate | Crystal) or hasattr(inputs, "lattice") or hasattr(inputs, "cell")
    )
    items = [inputs] if single else list(inputs)
    paths = [Path(item) for item in items if isinstance(item, str | Path) and item and os.path.exists(item)]  # noqa: PTH110
    containers = any(path.is_dir() or file_type(path.name) == ".zip" for path in paths)
    names_may_clash = len(paths) > 1 and (containers or len({path.name for path in paths}) < len(paths))
    return chain.from_iterable([_open(item, number, names_may_clash) for number, item in enumerate(items, start=1)])


def _open(item: Input, number: int, names_may_clash: bool) -> Iterable[Candidate]:
    if isinstance(item, Candidate):
        return [item]
    if not isinstance(item, str | Path):
        convert: Any = (
            from_crystal if isinstance(item, Crystal) else from_atoms if hasattr(item, "cell") else from_structure
        )
        return [attempt(f"#{number}", partial(convert, f"#{number}", item))]
    if not (item and os.path.exists(item)):  # noqa: PTH110  Path.exists raises on a very long formula
        if isinstance(item, Path) or re.search(r"\.[a-z]+$|\D/|^/|^(POS|CONT)CAR", item):
            raise KilnflowError(f"There is no file or folder {item}.")
        return [from_formula(item)]

    path = Path(item)
    prefix = f"{path}/" if names_may_clash else ""
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}
        return _members(path, prefix, {name: partial(file.open, "rb") for name, file in files.items()})
    if file_type(path.name) == ".zip":
        return _archive(path, prefix)
    name = str(path) if names_may_clash else path.name
    if structure_reader(path.name):
        return _structure_file(name, lambda: path.open("rb"))
    if file_type(path.name) in _FORMULA_FILE_TYPES:
        return read_formulas(read_text(path), name)
    raise KilnflowError(f"{path}: unknown kind of file. Give CIF, POSCAR, extxyz, JSON, CSV, text, a folder or a zip.")


def _archive(path: Path, prefix: str) -> Iterator[Candidate]:
    """Members are read in memory, and never written anywhere."""
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile as error:
        raise KilnflowError(f"{path} is not a readable zip archive: {error}.") from error
    with archive:
        names = sorted(info.filename for info in archive.infolist() if not info.is_dir())
        yield from _members(path, prefix, {name: partial(archive.open, name) for name in names})


def _members(container: Path, prefix: str, openers: dict[str, Any]) -> Iterator[Candidate]:
    """The structure files of a folder or archive. Notes, pictures and hidden files are passed over."""

    def hidden(name: str) -> bool:
        return any(part != ".." and part.startswith((".", "__MACOSX")) for part in PurePath(name).parts)

    names = [name for name in openers if structure_reader(name) and not hidden(name)]
    if not names:
        raise KilnflowError(f"{container} holds no CIF, POSCAR, extxyz or JSON file.")
    return chain.from_iterable(_structure_file(prefix + name, openers[name]) for name in names)


def _structure_file(name: str, opener: Callable[[], IO[bytes]]) -> Iterator[Candidate]:
    read = structure_reader(name)
    assert read is not None
    name = name.encode(errors="replace").decode()  # a file name need not be valid text
    try:
        with opener() as stream:
            text = decode(read_content(stream, name))
    except (KilnflowError, OSError, RuntimeError, zipfile.BadZipFile) as error:
        yield Candidate(name=name, status="unreadable", reason=str(error))
    else:
        yield from read(text, name)
