"""Structure files: CIF, POSCAR, extended XYZ and pymatgen's JSON."""

import io
import json
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ..crystal import Crystal
from ..documents import Candidate
from ..errors import KilnflowError
from ..formula import ATOMIC_NUMBERS, SYMBOLS, parse_formula
from .plain_cif import read_plain_cif
from .text import file_type

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core import Structure

Reader = Callable[[str, str], Iterator[Candidate]]


def structure_reader(name: str) -> Reader | None:
    """The function from a file's text and name to its candidates, or None if the name is not a structure's."""
    by_suffix = {".cif": _cif, ".xyz": _extxyz, ".extxyz": _extxyz, ".json": _json, ".jsonl": _json_lines}
    if file_type(name) in by_suffix:
        return by_suffix[file_type(name)]
    return _poscar if re.search(r"poscar|contcar|\.vasp", PurePath(name).name.lower()) else None


def attempt(name: str, read: Callable[[], Candidate]) -> Candidate:
    """What ``read`` gives, or a row that says why not. Libraries' parsers raise anything on a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return read()
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        reason = (
            str(error) if isinstance(error, KilnflowError) else f"Cannot read it ({type(error).__name__}: {error})."
        )
        return Candidate(name=name, status="unreadable", reason=reason[:500])


def from_crystal(name: str, crystal: Crystal) -> Candidate:
    if not len(crystal):
        raise KilnflowError("It has no atoms.")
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
    blocks = [block for block in re.split(r"(?im)^(?=\s*data_)", text) if "_atom_site" in block.lower()] or [text]
    for number, block in enumerate(blocks, start=1):
        label = name if len(blocks) == 1 else f"{name}#{number}"
        yield attempt(label, partial(_cif_block, block, label))


def _cif_block(text: str, name: str) -> Candidate:
    if plain := read_plain_cif(text):
        return from_crystal(name, plain)
    from pymatgen.io.cif import CifParser, str2float

    parser = CifParser.from_str(text, frac_tolerance=0, occupancy_tolerance=1.02)
    fields: dict[str, Any] = next(iter(parser.as_dict().values()), {})
    if "_atom_site_fract_x" not in fields:
        raise KilnflowError("It is not a complete CIF: it lists no atoms.")
    for label, occupancy in zip(
        fields.get("_atom_site_label", []), fields.get("_atom_site_occupancy", []), strict=False
    ):
        if occupancy not in ("?", ".") and str2float(occupancy) > 1.02:
            raise KilnflowError(f"Site {label} has an occupancy of {occupancy}.")
    (structure,) = parser.parse_structures(primitive=False, on_error="raise")
    if "_chemical_formula_sum" in fields and parser.check(structure):
        raise KilnflowError(
            f"Its sites make {structure.formula} but its formula is {fields['_chemical_formula_sum']}: "
            "the file is cut short or leaves out atoms."
        )
    return from_structure(name, structure)


def _poscar(text: str, name: str) -> Iterator[Candidate]:
    from ase.io.vasp import read_vasp

    yield attempt(name, lambda: from_atoms(name, read_vasp(io.StringIO(text))))


def _extxyz(text: str, name: str) -> Iterator[Candidate]:
    """Frames are cut apart here, so that a damaged one does not take the others with it."""
    from ase.io.extxyz import read_extxyz

    def frame(frame_text: str, label: str) -> Candidate:
        atoms = next(read_extxyz(io.StringIO(frame_text)))
        return from_atoms(str(atoms.info.get("name", label)), atoms)

    starts = [match.start() for match in re.finditer(r"(?m)^[ \t]*\d+[ \t]*$", text)] or [0]
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], len(text)], strict=True), start=1):
        label = name if len(starts) == 1 else f"{name}#{number}"
        yield attempt(label, partial(frame, text[start:end], label))


def _json(text: str, name: str) -> Iterator[Candidate]:
    """One structure, a list of them, or a mapping from names to them."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        yield Candidate(name=name, status="unreadable", reason=f"It is not valid JSON: {error}.")
        return
    if isinstance(data, list):
        records = {f"{name}#{number}": record for number, record in enumerate(data, start=1)}
    elif isinstance(data, dict) and not {"lattice", "structure"} & data.keys():
        records = data
    else:
        records = {name: data}
    for label, record in records.items():
        yield attempt(label, partial(_json_record, record, label))


def _json_lines(text: str, name: str) -> Iterator[Candidate]:
    def line_record(line: str, label: str) -> Candidate:
        return _json_record(json.loads(line), label)

    for number, line in enumerate(filter(str.strip, text.splitlines()), start=1):
        yield attempt(f"{name}#{number}", partial(line_record, line, f"{name}#{number}"))


def _json_record(record: Any, label: str) -> Candidate:
    from pymatgen.core import Structure

    if not isinstance(record, dict) or not (record.get("structure") or record.get("lattice")):
        raise KilnflowError("It is not a structure in pymatgen's JSON.")
    name = str(record.get("name") or record.get("material_id") or label)
    if "frac_coords" in record:
        return from_structure(name, Structure(record["lattice"], record["species"], record["frac_coords"]))
    return from_structure(name, Structure.from_dict(record.get("structure") or record))
