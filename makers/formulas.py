"""The formulas stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.errors import KilnflowError
from ..core.formula import Formula, chemsys, parse_system
from ..core.generation.formulas import MAX_CELL_ATOMS, MAX_COEFFICIENT, draw_formulas
from ..core.predictors import Predictor, load_predictor, with_reference
from ..core.predictors.registry import locate_predictor
from ..core.reference import Reference
from .reference import Pin, load_pinned
from .stage import Partition, StageMaker, stage_job

MAX_RANKED = 5000  # of a system's pool, drawn at random; a ternary system has a few hundred at most


@dataclass
class FormulasMaker(StageMaker):
    """Draw SMACT-valid formulas that the reference lacks: at random, or those that the model ``rank`` scores best."""

    name: str = "formulas"
    count: int = 50  # per system
    seed: int = 0
    max_coefficient: int = MAX_COEFFICIENT
    max_atoms: int = MAX_CELL_ATOMS
    rank: str | None = None

    def __post_init__(self) -> None:
        if min(self.count, self.max_coefficient, self.max_atoms) < 1:
            raise KilnflowError(
                "The number of formulas, the largest coefficient and the atom limit must be at least 1."
            )
        self.rank = self.rank and locate_predictor(self.rank)
        if self.rank and load_predictor(self.rank).needs_structure:
            raise KilnflowError(f"{self.rank} needs a structure, so it cannot rank formulas.")

    @property
    def partition(self) -> Partition:
        return "gpu" if self.rank and load_predictor(self.rank).needs_gpu else "cpu"

    def ranker(self, elements: Sequence[str], reference: Reference) -> Predictor | None:
        """The model, if there is one. A system outside its domain is refused."""
        if not self.rank:
            return None
        (predictor,) = with_reference([load_predictor(self.rank)], reference.source)
        if reason := predictor.outside_domain(Formula.from_amounts(dict.fromkeys(elements, 1))):
            raise KilnflowError(f"Cannot rank {chemsys(elements)}: {reason}")
        return predictor

    @stage_job
    def make(self, system: str, reference: Pin) -> list[dict[str, Any]]:
        elements, known = parse_system(system), load_pinned(reference)
        ranker = self.ranker(elements, known)
        count = max(self.count, MAX_RANKED) if ranker else self.count
        formulas = draw_formulas(elements, known, count, self.seed, self.max_coefficient, self.max_atoms)
        if ranker and formulas:
            order = (-ranker.predict(formulas, [])).argsort(kind="stable")
            formulas = [formulas[index] for index in order[: self.count]]
        return [{"name": str(formula), "formula": str(formula)} for formula in formulas]
