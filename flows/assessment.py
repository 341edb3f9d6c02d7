"""From a user's own candidates to the same ranked table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from jobflow import Flow

from ..core.documents import Candidate
from ..core.errors import KilnflowError
from ..core.formula import parse_formula
from ..core.generation.generator import consult_reference
from ..core.hashing import content_key
from ..core.io.inputs import Input, read_candidates
from ..core.relaxation.relax import too_many_atoms
from ..makers import ReferenceMaker
from ..makers.reference import pin
from .pipeline import PipelineMaker

# A batch's candidates travel inside its first job. These keep that document under 2 MB, and a job
# within minutes.
MAX_BATCH_ATOMS, MAX_BATCH_CANDIDATES, MAX_BATCH_SEARCHES = 25_000, 1000, 100


@dataclass
class AssessmentMaker(PipelineMaker):
    """``AssessmentMaker().make(["candidates.zip", "Ba2CeO4"])``"""

    name: str = "assess"

    def make(self, inputs: Input | Iterable[Input]) -> Flow:
        """One flow for anything that `read_candidates` takes. It holds one inner flow per batch."""
        flows = self.make_batches(inputs)
        return Flow(
            [*flows],
            output={label: keys for flow in flows for label, keys in flow.output.items()},
            name=self.name,
        )

    def make_batches(self, inputs: Input | Iterable[Input]) -> list[Flow]:
        """The same work as independent flows, which a LaunchPad handles better than one large one."""
        candidates = read_candidates(inputs)
        reference = self.prepare()
        settled = (_within_limits(consult_reference(candidate, reference)) for candidate in candidates)
        flows = []
        for number, batch in enumerate(_batches(settled), start=1):
            to_relax = [
                c.formula for c in batch if c.formula and c.status == "ok" and c.formation_energy_per_atom is None
            ]
            for elements in {parse_formula(formula).elements for formula in to_relax}:
                self.check_can_relax(elements, reference)
            for elements in {parse_formula(c.formula).elements for c in batch if c.formula and c.status == "ok"}:
                self.reaction_network.conditions.own_shelf(elements, reference)
            documents = [candidate.model_dump(exclude_defaults=True) for candidate in batch]
            label = f"batch {number}"
            flows.append(
                self.connect(
                    ReferenceMaker().make(pin(reference)),
                    {label: documents},
                    relaxes=bool(to_relax),
                    has_scores=any(c.given_scores for c in batch),
                )
            )
            flows[-1].metadata["batch_keys"] = {label: content_key(self.identity(reference), documents)}
        if not flows:
            raise KilnflowError("The input holds no candidates.")
        return flows


def _within_limits(candidate: Candidate) -> Candidate:
    reason = next(filter(None, map(too_many_atoms, candidate.structures)), None)
    return Candidate(**candidate.carried(status="unsupported", reason=reason)) if reason else candidate


def _batches(candidates: Iterable[Candidate]) -> Iterator[list[Candidate]]:
    batch: list[Candidate] = []
    atoms = searches = 0
    for candidate in candidates:
        batch.append(candidate)
        atoms, searches = atoms + sum(map(len, candidate.structures)), searches + candidate.is_bare_formula
        if atoms >= MAX_BATCH_ATOMS or len(batch) >= MAX_BATCH_CANDIDATES or searches >= MAX_BATCH_SEARCHES:
            yield batch
            batch, atoms, searches = [], 0, 0
    if batch:
        yield batch
