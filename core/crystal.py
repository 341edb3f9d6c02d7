"""An ordered crystal as three arrays, cheap enough to make by the million."""

import warnings
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from .formula import SYMBOLS, Formula

if TYPE_CHECKING:
    from ase import Atoms
    from pymatgen.core import IStructure, Structure

SYMMETRY_TOLERANCE = 0.1  # Å, as in the Materials Project

_as_list = PlainSerializer(np.ndarray.tolist)
Floats = Annotated[np.ndarray, BeforeValidator(partial(np.ascontiguousarray, dtype=np.float64)), _as_list]
Integers = Annotated[np.ndarray, BeforeValidator(partial(np.ascontiguousarray, dtype=np.int64)), _as_list]


class Crystal(BaseModel):
    """Atomic numbers, lattice vectors (rows, in Å) and fractional coordinates."""

    model_config = ConfigDict(arbitrary_types_allowed=True, frozen=True, extra="forbid")

    numbers: Integers
    lattice: Floats
    frac_coords: Floats

    def __len__(self) -> int:
        return len(self.numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Crystal) and self.model_dump() == other.model_dump()

    @property
    def formula(self) -> Formula:
        return Formula.from_amounts(Counter(SYMBOLS[number] for number in self.numbers.tolist()))

    @property
    def positions(self) -> np.ndarray:
        return self.frac_coords @ self.lattice

    @property
    def volume_per_atom(self) -> float:
        return abs(float(np.linalg.det(self.lattice))) / len(self)

    def right_handed(self) -> "Crystal":
        """The same atoms in a right-handed cell. Stock chgnet gives the other kind the wrong stress."""
        if np.linalg.det(self.lattice) >= 0:
            return self
        return Crystal(numbers=self.numbers, lattice=-self.lattice, frac_coords=-self.frac_coords % 1)

    def space_group(self) -> tuple[str, int] | None:
        """International symbol and number, within `SYMMETRY_TOLERANCE`."""
        import spglib

        cell: Any = (self.lattice, self.frac_coords, self.numbers)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            try:
                symmetry = spglib.get_symmetry_dataset(cell, symprec=SYMMETRY_TOLERANCE)
            except spglib.SpglibError:  # whether it raises or returns None is a global setting
                return None
        return None if symmetry is None else (symmetry.international, symmetry.number)

    @classmethod
    def from_structure(cls, structure: "IStructure") -> "Crystal":
        """From an ordered pymatgen structure. Oxidation states are dropped."""
        return cls(
            numbers=structure.atomic_numbers,
            lattice=structure.lattice.matrix,
            frac_coords=structure.frac_coords,
        )

    def to_structure(self) -> "Structure":
        from pymatgen.core import Structure

        return Structure(self.lattice, self.numbers.tolist(), self.frac_coords)

    def as_structure_dict(self) -> dict[str, Any]:
        """The least that pymatgen's ``Structure.from_dict`` needs."""
        sites = zip(self.numbers.tolist(), self.frac_coords.tolist(), strict=True)
        return {
            "@module": "pymatgen.core.structure",
            "@class": "Structure",
            "lattice": {"matrix": self.lattice.tolist()},
            "sites": [{"species": [{"element": SYMBOLS[number], "occu": 1}], "abc": abc} for number, abc in sites],
        }

    @classmethod
    def from_atoms(cls, atoms: "Atoms") -> "Crystal":
        return cls(
            numbers=atoms.numbers,
            lattice=atoms.cell.array,
            frac_coords=atoms.get_scaled_positions(wrap=False),
        )

    def to_atoms(self) -> "Atoms":
        from ase import Atoms

        return Atoms(self.numbers, positions=self.positions, cell=self.lattice, pbc=True)
