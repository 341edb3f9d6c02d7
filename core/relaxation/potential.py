"""What the relaxer needs from an interatomic potential."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..crystal import Crystal
from ..formula import Formula


class Evaluation(NamedTuple):
    energy: float  # eV, of the cell
    forces: np.ndarray  # eV/Å
    virial: np.ndarray  # eV: the energy's derivative by strain, which is stress times volume

    @property
    def max_force(self) -> float:
        """What ASE's FrechetCellFilter compares with fmax: the largest force, or row of the virial per atom."""
        rows = np.concatenate([self.forces, self.virial / len(self.forces)])
        return float(np.sqrt((rows * rows).sum(axis=1).max()))


class Potential(Protocol):
    """A Maker saves its potential with the job, so a potential is also MSONable and loads its weights late."""

    @property
    def energy_scale(self) -> str:
        """``"MP2020"`` if its energies include those corrections, and so compare with the reference's."""

    @property
    def device(self) -> str:
        """Where it runs in this process."""

    @property
    def batch_atoms(self) -> int:
        """How many atoms to evaluate at once. 0 asks for single structures, from one thread per core."""

    def fetch(self) -> None:
        """Put whatever `evaluate` needs in the cache. This is called before any job runs."""

    def outside_domain(self, formula: Formula) -> str | None:
        """Why its energies mean nothing for this composition, or None."""

    def evaluate(self, crystals: Sequence[Crystal]) -> list[Evaluation]:
        """Single points. Raises MemoryError for a batch that does not fit."""
