"""Structure files: CIF, POSCAR, extended XYZ and pymatgen's JSON."""

import io
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ..crystal import Crystal
from ..documents import Candidate
from ..errors import KilnflowError
from ..formula import ATOMIC_NUMBERS, SYMBOLS, parse_formula
from .limits import TooLarge, check_atoms
from .plain_cif import read_plain_cif
from .text import file_type

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core import Structure

Reader = Callable[[str, str], Iterator[Candidate]]

_NEVER_POSCAR = (".csv", ".tsv", ".xlsx", ".zip", ".tar", ".png", ".py", ".sh")  # as in poscars.csv
# A frame starts with its count of atoms. Where that is damaged or lost, the line with its lattice shows the start.
_FRAME_START = re.compile(r"(?m)^(?:[ \t]*+\S++[ \t]*+\n)?.*Lattice=|^[ \t]*+\d++[ \t]*+$")


def structure_reader(name: str) -> Reader | None:
    """The function from a file's text and name to its candidates, or None if the name is not a structure's."""
    by_suffix = {".cif": _cif, ".xyz": _extxyz, ".extxyz": _extxyz, ".json": _json, ".jsonl": _json_lines}
    if file_type(name) in by_suffix:
        return by_suffix[file_type(name)]
    named_so = re.search(r"poscar|contcar|\.vasp", PurePath(name).name.lower())
    return _poscar if named_so and file_type(name) not in _NEVER_POSCAR else None


def attempt(name: str, read: Callable[[], Candidate]) -> Candidate:
    """What ``read`` gives, or a row that says why not. Libraries' parsers raise anything on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return read()
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        return failure(name, error)


def failure(name: str, error: Exception) -> Candidate:
    reason = str(error) if isinstance(error, KilnflowError) else f"Cannot read it ({type(error).__name__}: {error})."
    return Candidate(name=name, status="unsupported" if isinstance(error, TooLarge) else "unreadable", reason=reason)


def from_crystal(name: str, crystal: Crystal) -> Candidate:
    if not len(crystal):
        raise KilnflowError("It has no atoms.")
    check_atoms(len(crystal))
    if not set(crystal.numbers.tolist()) <= set(SYMBOLS):
        raise KilnflowError("It has a site that is not an element.")
    return Candidate(name=name, formula=str(crystal.formula), structures=[crystal])


def from_structure(name: str, structure: "Structure") -> Candidate:
    amounts: dict[str, float] = defaultdict(float)
    for species, amount in structure.composition.items():
        if species.symbol not in ATOMIC_NUMBERS:
            raise KilnflowError(f'It has a site of "{species.symbol}", which is not an element.')
        amounts[species.symbol] += amount
    if structure.is_ordered:
        return from_crystal(name, Crystal.from_structure(structure))
    formula = parse_formula("".join(f"{symbol}{amount:.3f}" for symbol, amount in amounts.items()))
    reason = "The structure is disordered: only composition models can use it."
    return Candidate(name=name, formula=str(formula), status="unsupported", reason=reason)


def from_atoms(name: str, atoms: "Atoms") -> Candidate:
    if atoms.cell.rank < 3 or not atoms.pbc.all():
        raise KilnflowError("It is not periodic in three dimensions.")
    return from_crystal(name, Crystal.from_atoms(atoms))


def _cif(text: str, name: str) -> Iterator[Candidate]:
    blocks = [block for block in re.split(r"(?im)^(?=[ \t]*+data_)", text) if "_atom_site" in block.lower()] or [text]
    for number, block in enumerate(blocks, start=1):
        label = name if len(blocks) == 1 else f"{name}#{number}"
        yield attempt(label, partial(_cif_block, block, label))


def _cif_block(text: str, name: str) -> Candidate:
    if plain := read_plain_cif(text):
        return from_crystal(name, plain)
    from .cif import read_cif_block

    return from_structure(name, read_cif_block(text))


def _poscar(text: str, name: str) -> Iterator[Candidate]:
    yield attempt(name, partial(_poscar_cell, text, name))


def _poscar_cell(text: str, name: str) -> Candidate:
    from ase.io.vasp import read_vasp_configuration

    lines = text.split("\n", 7)
    counts = next(filter(None, (re.match(r"\s*\d[\d\s]*", line) for line in lines[5:7])), None)
    if counts is None:
        raise KilnflowError("It is not a complete POSCAR: line 6 or 7 must give the numbers of atoms.")
    check_atoms(sum(map(int, counts[0].split())))
    try:
        return from_atoms(name, read_vasp_configuration(io.StringIO(text)))
    except AttributeError:  # ASE has gone to look for a POTCAR beside the text
        raise KilnflowError("It does not name its elements. Put their symbols on a line above the counts.") from None


def _extxyz(text: str, name: str) -> Iterator[Candidate]:
    """Frames are cut apart here, so that a damaged one does not take the others with it."""
    starts = [0, *(match.start() for match in _FRAME_START.finditer(text)), len(text)]
    pieces = (piece for start, end in pairwise(starts) for piece in _frame_and_rest(text[start:end]))
    frames = [piece for piece in pieces if piece.strip()] or [text]
    for number, frame in enumerate(frames, start=1):
        label = name if len(frames) == 1 else f"{name}#{number}"
        yield attempt(label, partial(_extxyz_frame, frame, label))


def _frame_and_rest(text: str) -> list[str]:
    """Cut off what follows a frame's atoms, unless it looks like one more atom: then the count is wrong."""
    if not (count := re.match(r"[ \t]*(\d{1,9})[ \t]*\n", text)):
        return [text]
    *lines, rest = text.split("\n", int(count[1]) + 2)
    more_atoms = len(rest.partition("\n")[0].split()) == len(lines[-1].split())
    cell_follows = rest.startswith("VEC")  # as some programs give it
    return [text] if more_atoms or cell_follows or len(lines) < int(count[1]) + 2 else ["\n".join(lines), rest]


def _extxyz_frame(text: str, label: str) -> Candidate:
    from ase.io.extxyz import read_extxyz

    count, _, rest = text.partition("\n")
    if not count.strip().isdecimal():
        raise KilnflowError("It does not start with its number of atoms.")
    check_atoms(int(count))
    if re.search(r":[RISL]:\d{5}", rest.partition("\n")[0]):
        raise TooLarge("Its Properties have 10,000 columns or more.")
    atoms = next(read_extxyz(io.StringIO(text)))
    return from_atoms(str(atoms.info.get("name", label)), atoms)


def _json(text: str, name: str) -> Iterator[Candidate]:
    """One structure, a list of them, or a mapping from names to them. Any other JSON is one row."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        yield Candidate(name=name, status="unreadable", reason=f"It is not valid JSON: {error}.")
        return
    if isinstance(data, list):
        records = {f"{name}#{number}": record for number, record in enumerate(data, start=1)}
    else:
        records = data if isinstance(data, dict) and not _is_structure(data) else {}
    if not any(map(_is_structure, records.values())):
        records = {name: data}
    for label, record in records.items():
        yield attempt(label, partial(_json_record, record, label))


def _json_lines(text: str, name: str) -> Iterator[Candidate]:
    def line_record(line: str, label: str) -> Candidate:
        return _json_record(json.loads(line), label)

    for number, line in enumerate(filter(str.strip, text.splitlines()), start=1):
        yield attempt(f"{name}#{number}", partial(line_record, line, f"{name}#{number}"))


def _is_structure(record: Any) -> bool:
    return isinstance(record, dict) and bool(record.get("structure") or record.get("lattice"))


def _json_record(record: Any, label: str) -> Candidate:
    from pymatgen.core import Structure

    if not _is_structure(record):
        raise KilnflowError("It is not a structure in pymatgen's JSON.")
    name = str(record.get("name") or record.get("material_id") or label)
    if "frac_coords" in record:
        check_atoms(len(record["species"]))
        return from_structure(name, Structure(record["lattice"], record["species"], record["frac_coords"]))
    cell = record.get("structure") or record
    check_atoms(len(cell["sites"]))
    # Without the sites' properties, for which pymatgen would import and call whatever class the file names.
    sites = [{"species": site["species"], "abc": site["abc"]} for site in cell["sites"]]
    return from_structure(name, Structure.from_dict({"lattice": cell["lattice"], "sites": sites}))
