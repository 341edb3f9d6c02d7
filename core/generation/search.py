"""The built-in generator, which needs no download."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import numpy as np
from monty.json import MSONable

from ..crystal import Crystal
from ..errors import KilnflowError
from ..formula import ATOMIC_NUMBERS
from ..parallel import thread_map
from ..relaxation.chgnet import CHGNet
from ..relaxation.geometry import MIN_FINAL_DISTANCE, geometry_problem
from ..relaxation.potential import Potential
from .generator import Request
from .ions import Ions, assign_ions
from .point_charges import PairModel, minimise, pack, pair_model, random_lattices

DISTINCT_ENERGY = 0.003  # eV/atom; point-charge minima closer than this count as one
VOLUME_RANGE = (0.6, 2.2)  # times the estimate


@dataclass
class ChargeSearch(MSONable):
    """Random packings relaxed with point charges, of which the potential picks the most promising."""

    starts: int = 100  # per cell size
    shortlist: int = 24  # single points of the potential, per formula
    keep: int = 6  # structures passed on to be relaxed
    potential: Potential = field(default_factory=CHGNet)

    def __post_init__(self) -> None:
        if min(self.starts, self.shortlist, self.keep) < 1:
            raise KilnflowError("The search's starts, shortlist and keep must each be at least 1.")

    @property
    def needs_gpu(self) -> bool:
        return False

    def generate(self, requests: Sequence[Request]) -> Iterator[list[Crystal]]:
        # pymatgen's guess changes the warning filters, which is not safe in the worker threads.
        prepared = ((request, assign_ions(request.formula)) for request in requests)
        return thread_map(lambda pair: self._search(*pair), prepared)

    def _search(self, request: Request, ions: Ions) -> list[Crystal]:
        model, rng = pair_model(ions), np.random.default_rng(request.seed)
        by_size = [self._minima(request, multiple, model, rng) for multiple in request.multiples]
        in_turn = [crystal for rank in zip_longest(*by_size) for crystal in rank if crystal is not None]
        shortlist = in_turn[: self.shortlist]
        if not shortlist or self.potential.outside_domain(request.formula):
            return shortlist[:1]  # the relax stage says why it has no energy
        energies = [e.energy / len(e.forces) for e in self.potential.evaluate(shortlist)]
        return [shortlist[index] for index in np.argsort(energies, kind="stable")[: self.keep]]

    def _minima(self, request: Request, multiple: int, model: PairModel, rng: np.random.Generator) -> list[Crystal]:
        """Distinct, sensible minima of the point-charge model in one cell size, lowest first."""
        formula = request.formula
        kinds = np.repeat(np.arange(len(formula.elements)), np.array(formula.counts) * multiple)
        numbers = np.array([ATOMIC_NUMBERS[element] for element in formula.elements])[kinds]
        results = []
        for start in random_lattices(rng, self.starts, model.volume_per_atom * len(kinds)):
            frac = pack(start, kinds, model.clearance, int(rng.integers(2**31)))
            results.append(minimise(start, frac, kinds, model.table, model.volume_per_atom))

        minima: list[Crystal] = []
        last_energy = -np.inf
        for lattice, positions, energy in sorted(results, key=lambda result: result[2]):
            if len(minima) == self.shortlist or not last_energy + DISTINCT_ENERGY < energy < np.inf:
                continue
            crystal = Crystal(numbers=numbers, lattice=lattice, frac_coords=positions @ np.linalg.inv(lattice) % 1)
            sensible_volume = VOLUME_RANGE[0] < crystal.volume_per_atom / model.volume_per_atom < VOLUME_RANGE[1]
            if sensible_volume and not geometry_problem(crystal, MIN_FINAL_DISTANCE):
                minima.append(crystal)
                last_energy = energy
        return minima
