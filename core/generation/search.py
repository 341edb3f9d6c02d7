"""The built-in generator, which needs no download.

Each round relaxes some hundred starts under a cheap `Surrogate`, and enters the best new ones in a `Race`
under the real potential. The surrogate learns from that race, so each round's entries are better.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from monty.json import MSONable

from ..crystal import Crystal
from ..errors import KilnflowError
from ..formula import ATOMIC_NUMBERS
from ..parallel import thread_map
from ..relaxation.chgnet import CHGNet
from ..relaxation.geometry import MIN_FINAL_DISTANCE, geometry_problem
from ..relaxation.potential import Potential
from .fingerprint import Seen
from .generator import Request
from .ions import Ions, assign_ions
from .packing import random_start, space_groups
from .pair_relaxation import minimise
from .race import Race
from .surrogate import Surrogate

# At an effort of 1. Work is counted in atoms and never in seconds, so that a seed always gives the same result.
ROUNDS = 7
START_ATOMS_PER_ROUND = 850
ATOM_CALLS_PER_ROUND = 400  # of the potential
MAX_EFFORT = 100

ENTRY_SHARE = 0.5  # of a round's calls, for first looks at new structures
HOP_SHARE = 0.25  # of its starts, which are shaken copies of the leaders
MIN_NOVELTY = 0.25  # neighbours per atom, against all earlier entries
SYMMETRY_BREAKING = 0.01  # Å
VOLUME_RANGE = (0.6, 2.2)  # times the expected one


@dataclass
class ChargeSearch(MSONable):
    """``effort`` trades time for depth, in proportion. The best ``keep`` structures go on to be relaxed."""

    effort: float = 1.0
    keep: int = 2
    # It is called on one small cell at a time, for which a GPU is no quicker.
    potential: Potential = field(default_factory=lambda: CHGNet(cpu_only=True))

    def __post_init__(self) -> None:
        if not (0 < self.effort <= MAX_EFFORT and self.keep >= 1):
            raise KilnflowError(f"The effort must be above 0 and at most {MAX_EFFORT}, and keep at least 1.")
        self.effort = float(self.effort)

    @property
    def needs_gpu(self) -> bool:
        return False

    def fetch(self) -> None:
        self.potential.fetch()

    def generate(self, requests: Sequence[Request]) -> Iterator[list[Crystal]]:
        # Set up in this thread: it silences warnings, which is not safe in the others.
        searches = (_Search(request, assign_ions(request.formula), self.potential) for request in requests)
        return thread_map(lambda search: search.run(self.effort)[: self.keep], searches)


class _Search:
    def __init__(self, request: Request, ions: Ions, potential: Potential) -> None:
        self.formula, self.multiples, self.ions = request.formula, request.multiples, ions
        self.rng = np.random.default_rng(request.seed)
        self.elements = np.array([ATOMIC_NUMBERS[element] for element in self.formula.elements])
        self.surrogate = Surrogate(ions, self.elements)
        self.race = Race(potential, self.surrogate.learn)
        self.entered = Seen(MIN_NOVELTY)
        self.groups = space_groups()

    def run(self, effort: float) -> list[Crystal]:
        """The structures found, lowest first."""
        if self.race.potential.outside_domain(self.formula):
            return list(islice(self._proposals(START_ATOMS_PER_ROUND), 1))  # the relax stage says why it has no energy
        rounds = math.ceil(ROUNDS * min(effort, effort**0.5))
        size = effort * ROUNDS / rounds
        for finished in range(rounds):
            last_entry = self.race.atom_calls + ENTRY_SHARE * ATOM_CALLS_PER_ROUND * size
            for crystal in self._proposals(START_ATOMS_PER_ROUND * size * (1 if finished else 0.5)):
                if self.entered.add(crystal):
                    self.race.enter(self._shaken(crystal, SYMMETRY_BREAKING))
                if self.race.atom_calls > last_entry:
                    break
            self.race.run(until=ATOM_CALLS_PER_ROUND * size * (finished + 1))
        return self.race.standings()

    def _proposals(self, atoms: float) -> Iterator[Crystal]:
        """Distinct, sensible minima of the surrogate, lowest first, from starts that total so many atoms."""
        table, leaders = self.surrogate.draw_table(self.rng), self.race.standings()
        volume = leaders[0].volume_per_atom if leaders else self.ions.volume_per_atom
        minima: list[tuple] = []
        while atoms > 0:
            if leaders and self.rng.random() < HOP_SHARE:
                lattice, frac = self._hop(leaders[min(len(leaders), self.rng.geometric(0.3)) - 1])
            else:
                counts = np.array(self.formula.counts) * self.rng.choice(self.multiples)
                lattice, frac = random_start(self.rng, self.groups, counts, self.ions.clearance, volume * counts.sum())
            kinds = np.repeat(
                np.arange(len(self.elements)), np.array(self.formula.counts) * len(frac) // self.formula.atoms
            )
            minima.append((*minimise(lattice, frac, kinds, table, volume), kinds))
            atoms -= len(kinds)

        last_energy = -np.inf  # of equal minima, the smallest cell comes first
        for lattice, positions, energy, kinds in sorted(minima, key=lambda each: (round(each[2], 3), len(each[3]))):
            if last_energy + 1e-3 < energy < np.inf:
                frac = positions @ np.linalg.inv(lattice) % 1
                crystal = Crystal(numbers=self.elements[kinds], lattice=lattice, frac_coords=frac)
                sensible_volume = VOLUME_RANGE[0] < crystal.volume_per_atom / volume < VOLUME_RANGE[1]
                if sensible_volume and not geometry_problem(crystal, MIN_FINAL_DISTANCE):
                    last_energy = energy
                    yield crystal

    def _hop(self, parent: Crystal) -> tuple[np.ndarray, np.ndarray]:
        """Shake a structure, and half the time swap two of its atoms."""
        frac = self._shaken(parent, self.rng.uniform(0.1, 0.6)).frac_coords
        if self.rng.random() < 0.5:
            pair = self.rng.integers(len(parent), size=2)
            frac[pair] = frac[pair[::-1]]
        return parent.lattice.copy(), frac

    def _shaken(self, crystal: Crystal, amplitude: float) -> Crystal:
        moves = self.rng.normal(0, amplitude, (len(crystal), 3)) @ np.linalg.inv(crystal.lattice)
        return Crystal(numbers=crystal.numbers, lattice=crystal.lattice, frac_coords=crystal.frac_coords + moves)
