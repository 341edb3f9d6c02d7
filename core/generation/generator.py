"""What a structure generator must offer, and the checks on whatever it returns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..crystal import Crystal
from ..documents import Candidate, SearchCounts
from ..errors import KilnflowError
from ..formula import Formula, parse_formula
from ..hashing import seed_for
from ..reference import Reference
from ..relaxation.geometry import MIN_START_DISTANCE, geometry_problem
from .fingerprint import Seen
from .formulas import MAX_CELL_ATOMS

GENERATORS = {
    "search": "kilnflow.core.generation.search:ChargeSearch",
    "chemeleon": "kilnflow.core.generation.chemeleon:Chemeleon",
    "chemeleon_dng": "kilnflow.core.generation.chemeleon:ChemeleonDNG",
}

MAX_CELL_MULTIPLE = 8
MAX_GENERATED_EDGE = 60.0  # Å, as in the paper's script

_DUPLICATE_TOLERANCE = 0.03  # neighbours per atom, in any shell


class Request(NamedTuple):
    formula: Formula
    multiples: range  # formula units per cell
    seed: int


class Generator(Protocol):
    """A Maker saves its generator with the job, so a generator is also MSONable. --effort sets its ``effort``."""

    @property
    def needs_gpu(self) -> bool:
        """Whether its jobs belong on the GPU partition."""

    def fetch(self) -> None:
        """Put whatever `generate` needs in the cache. This is called before any job runs."""

    def generate(self, requests: Sequence[Request]) -> Iterator[list[Crystal]]:
        """Structures for each request, in order. The same request should give the same structures."""


def consult_reference(candidate: Candidate, reference: Reference) -> Candidate:
    """Settle what needs no search or relaxation: a known formula, or an element that the reference lacks."""
    if candidate.status != "ok" or candidate.formula is None:
        return candidate
    formula = parse_formula(candidate.formula)
    try:
        reference.check_elements(formula.elements)
    except KilnflowError as error:
        return candidate.model_copy(update={"status": "unsupported", "reason": str(error)})
    if candidate.is_bare_formula and (known := reference.get(formula)):
        return Candidate(
            **candidate.carried(given_scores=candidate.given_scores),
            source="reference",
            formation_energy_per_atom=known.formation_energy_per_atom,
            volume_per_atom=known.volume_per_atom,
        )
    return candidate


def generate_structures(
    candidates: Sequence[Candidate], generator: Generator, max_atoms: int = MAX_CELL_ATOMS, seed: int = 0
) -> Iterator[Candidate]:
    """Give starting structures to each candidate that is only a formula. The others pass unchanged."""
    requests = {}
    for index, candidate in enumerate(candidates):
        if candidate.is_bare_formula and candidate.formula:
            formula = parse_formula(candidate.formula)
            multiples = range(1, min(MAX_CELL_MULTIPLE, max_atoms // formula.atoms) + 1)
            requests[index] = Request(formula, multiples, seed_for(seed, str(formula)))
    proposals = generator.generate([request for request in requests.values() if request.multiples])
    for index, candidate in enumerate(candidates):
        if index not in requests:
            yield candidate
        elif not requests[index].multiples:
            reason = f"Its smallest cell has {requests[index].formula.atoms} atoms; the limit is {max_atoms}."
            yield candidate.model_copy(update={"status": "unsupported", "reason": reason})
        else:
            kept, counts = sift(next(proposals), requests[index].formula, max_atoms)
            failure = {} if kept else {"status": "no_structure", "reason": "The generator gave no usable structure."}
            yield candidate.model_copy(update={**failure, "source": "generated", "structures": kept, "search": counts})


def sift(proposals: Sequence[Crystal], formula: Formula, max_atoms: int) -> tuple[list[Crystal], SearchCounts]:
    """Drop structures of another composition, oversized or unphysical ones, and duplicates."""
    counts = SearchCounts(generated=len(proposals))
    kept: list[Crystal] = []
    seen = Seen(_DUPLICATE_TOLERANCE)
    for crystal in proposals:
        if not (
            len(crystal) and 1 <= crystal.numbers.min() <= crystal.numbers.max() <= 118 and crystal.formula == formula
        ):
            counts.off_target += 1
        elif (
            len(crystal) > max_atoms
            or not np.linalg.norm(crystal.lattice, axis=1).max() <= MAX_GENERATED_EDGE
            or geometry_problem(crystal, MIN_START_DISTANCE)
        ):
            counts.rejected += 1
        elif seen.add(crystal):
            kept.append(crystal)
        else:
            counts.duplicate += 1
    counts.kept = len(kept)
    return kept, counts
