"""Any CIF, through pymatgen. What it would drop or guess with only a warning is refused."""

import re
from typing import Any

import numpy as np
from pymatgen.core import Composition, Structure, SymmOp
from pymatgen.io.cif import CifBlock, CifParser, str2float

from ..errors import KilnflowError
from . import limits
from .plain_cif import SITE_TOLERANCE

MAX_OCCUPANCY = 1.02
_ROUNDING = 0.02  # of an amount in a stated formula, which may have only two decimals


def read_cif_block(text: str) -> Structure:
    if len(text) > limits.MAX_CIF_BYTES:
        raise limits.TooLarge(f"It is a CIF of more than {limits.MAX_CIF_BYTES >> 20} MiB.")
    text = re.sub(r"(?m)^[^\S\n]*+(#.*)?\n", "", text)  # pymatgen takes quadratic time over a run of empty lines
    parser = _CheckingParser.from_str(
        text, frac_tolerance=0, site_tolerance=SITE_TOLERANCE, occupancy_tolerance=MAX_OCCUPANCY, check_cif=False
    )
    fields: dict[str, Any] = next(iter(parser.as_dict().values()), {})
    if "_atom_site_fract_x" not in fields:
        raise KilnflowError("It is not a complete CIF: it lists no atoms with fractional coordinates.")
    for label, occupancy in zip(
        fields.get("_atom_site_label", []), fields.get("_atom_site_occupancy", []), strict=False
    ):
        if occupancy not in ("?", ".") and str2float(occupancy) > MAX_OCCUPANCY:
            raise KilnflowError(f"Site {label} has an occupancy of {occupancy}.")
    try:
        (structure,) = parser.parse_structures(primitive=False, on_error="raise")
    except ValueError as error:
        raise error.__cause__ or error from None
    if any(re.search(r"implicit hydrogens| parsed as $", warning) for warning in parser.warnings):
        raise KilnflowError("It has OH or water as one site, and so leaves out atoms.")
    if (stated := fields.get("_chemical_formula_sum", "?").strip()) not in ("?", ".", ""):
        _check_formula(structure, stated)
    return structure


class _CheckingParser(CifParser):
    warnings: list[str]

    def get_symops(self, data: CifBlock) -> list[SymmOp]:
        """Also counts the atoms that they will make, which pymatgen then takes quadratic time to make."""
        limits.check_atoms(len(data["_atom_site_fract_x"]))
        listed = [len(rows) for field, rows in data.data.items() if field.endswith("xyz") and isinstance(rows, list)]
        if max(listed, default=0) > limits.MAX_SYMMETRY_OPERATIONS:
            raise limits.TooLarge(f"It has more than {limits.MAX_SYMMETRY_OPERATIONS} symmetry operations.")
        operations = super().get_symops(data)
        if any("Defaulting to P1" in warning for warning in self.warnings):
            for field, group in data.data.items():
                if "space_group_name" in field and re.sub(r"\s", "", str(group)) not in ("P1", "?", ".", ""):
                    raise KilnflowError(f'It lists no symmetry operations, and its space group "{group}" is unknown.')
        sites = np.array([[str2float(value) for value in data[f"_atom_site_fract_{axis}"]] for axis in "xyz"]).T
        if len(sites) * len(operations) > limits.MAX_READ_ATOMS:
            moves = (operation.operate_multi(sites) - sites for operation in operations)
            fixing = sum((np.abs(move - np.rint(move)) < SITE_TOLERANCE).all(axis=1) for move in moves)
            limits.check_atoms(round((len(operations) / np.maximum(fixing, 1)).sum()))
        return operations


def _check_formula(structure: Structure, stated: str) -> None:
    """pymatgen's own check would pass a cell of 300 atoms that has lost one."""
    try:
        expected = Composition(stated).get_el_amt_dict()
    except ValueError:
        raise KilnflowError(f'Its formula "{stated}" cannot be read, so its sites cannot be checked.') from None
    found = structure.composition.get_el_amt_dict()
    units = sum(found.values()) / sum(expected.values())  # of the formula, in the cell
    tolerance = min(_ROUNDING * units, 0.2) if structure.is_ordered else _ROUNDING * units  # atoms
    if found.keys() != expected.keys() or any(abs(found[s] - units * expected[s]) > tolerance for s in found):
        raise KilnflowError(
            f"Its sites make {structure.formula} but its formula is {stated}: "
            "the file is cut short or leaves out atoms."
        )
