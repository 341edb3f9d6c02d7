"""From whatever a user hands over to a stream of candidates. One bad file is one row with a reason."""

import os
import re
import zipfile
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path, PurePath
from typing import IO, Any

from ..crystal import Crystal
from ..documents import Candidate
from ..errors import KilnflowError
from .archives import check_archive_size, open_archive
from .formulas import from_formula, is_formula_file, read_formulas
from .limits import MAX_FILE_BYTES, MAX_TEXT_LENGTH, TooLarge
from .structures import attempt, failure, from_atoms, from_crystal, from_structure, structure_reader
from .text import decode, file_type, read_content, read_text

Input = Any  # a path, a formula, or a Candidate, Crystal, pymatgen Structure or ASE Atoms

_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")  # control codes, and the bytes of a name that is not UTF-8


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
    streams = [_open(item, number, names_may_clash) for number, item in enumerate(items, start=1)]
    return map(_storable, chain.from_iterable(streams))


def _storable(candidate: Candidate) -> Candidate:
    """With a name and a reason that any store, table or terminal can take."""
    changes = {
        field: _NOT_TEXT.sub("?", re.sub(r"[\t\n\r]", " ", text[:MAX_TEXT_LENGTH]))
        for field, text in (("name", candidate.name), ("reason", candidate.reason))
        if text and (len(text) > MAX_TEXT_LENGTH or not text.isprintable())
    }
    return candidate.model_copy(update=changes) if changes else candidate


def _open(item: Input, number: int, names_may_clash: bool) -> Iterable[Candidate]:
    if isinstance(item, Candidate):
        return [item]
    if not isinstance(item, str | Path):
        convert: Any = (
            from_crystal if isinstance(item, Crystal) else from_atoms if hasattr(item, "cell") else from_structure
        )
        return [attempt(f"#{number}", partial(convert, f"#{number}", item))]
    if not (item and os.path.exists(item)):  # noqa: PTH110  Path.exists raises on a very long formula
        if isinstance(item, Path) or _looks_like_a_path(item):
            raise KilnflowError(f"There is no file or folder {item}.")
        return [from_formula(item)]

    path = Path(item)
    prefix = f"{path}/" if names_may_clash else ""
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file() or not file.exists()]  # or a dead link
        members = _structure_files(path, {file: file.relative_to(path).as_posix() for file in files})
        return chain.from_iterable(
            _structure_file(prefix + name, partial(file.open, "rb")) for file, name in members.items()
        )
    if file_type(path.name) == ".zip":
        return _archive(path, prefix)
    name = str(path) if names_may_clash else path.name
    if structure_reader(path.name):
        return _structure_file(name, lambda: path.open("rb"))
    if is_formula_file(path):
        return read_formulas(read_text(path), name)
    raise KilnflowError(
        f"{path}: unknown kind of file. Give CIF, POSCAR, extxyz, JSON, CSV, Excel, text, a folder or a zip."
    )


def _looks_like_a_path(text: str) -> bool:
    """A hydrate such as LiOH.H2O has a digit in its "suffix", and a fraction has one before its slash."""
    return bool(re.search(r"\.([a-z]+|(?i:cif|zip|csv|txt|xyz|json|xlsx))$|[^\d<]/|^/|/$|^(POS|CONT)CAR", text))


def _archive(path: Path, prefix: str) -> Iterator[Candidate]:
    with open_archive(path) as archive:
        files = sorted(archive.infolist(), key=lambda member: member.filename)
        members = _structure_files(path, {member: member.filename for member in files if member.filename[-1:] != "/"})
        check_archive_size(path, sum(member.file_size for member in members))
        unpacked = 0  # bytes; a member that is itself compressed holds more than the archive declares
        for member, name in members.items():
            unpacked += yield from _structure_file(prefix + name, partial(archive.open, member))
            check_archive_size(path, unpacked)


def _structure_files(container: Path, names: dict[Any, str]) -> dict[Any, str]:
    """Those members of a folder or archive that are structure files. Notes, pictures and hidden files are not."""

    def hidden(name: str) -> bool:
        return any(part != ".." and part.startswith((".", "__MACOSX")) for part in PurePath(name).parts)

    chosen = {member: name for member, name in names.items() if structure_reader(name) and not hidden(name)}
    if not chosen:
        raise KilnflowError(f"{container} holds no CIF, POSCAR, extxyz or JSON file.")
    return chosen


def _structure_file(name: str, opener: Callable[[], IO[bytes]]) -> Generator[Candidate, None, int]:
    """Yields a file's candidates, and returns the number of bytes that it held."""
    read = structure_reader(name)
    assert read is not None
    try:
        with opener() as stream:
            text = decode(read_content(stream, name), name)
    except (ValueError, OSError, RuntimeError, zipfile.BadZipFile) as error:
        yield failure(name, error)
        return MAX_FILE_BYTES if isinstance(error, TooLarge) else 0
    yield from read(text, name)
    return len(text)
