"""The formulas stage."""

from dataclasses import dataclass
from typing import Any

from ..core.errors import KilnflowError
from ..core.formula import parse_system
from ..core.generation.formulas import MAX_CELL_ATOMS, MAX_COEFFICIENT, draw_formulas
from .reference import Pin, load_pinned
from .stage import StageMaker, stage_job


@dataclass
class FormulasMaker(StageMaker):
    """Draw SMACT-valid formulas that the reference lacks."""

    name: str = "formulas"
    count: int = 50  # per system
    seed: int = 0
    max_coefficient: int = MAX_COEFFICIENT
    max_atoms: int = MAX_CELL_ATOMS

    def __post_init__(self) -> None:
        if min(self.count, self.max_coefficient, self.max_atoms) < 1:
            raise KilnflowError(
                "The number of formulas, the largest coefficient and the atom limit must be at least 1."
            )

    @stage_job
    def make(self, system: str, reference: Pin) -> list[dict[str, Any]]:
        formulas = draw_formulas(
            parse_system(system),
            load_pinned(reference),
            self.count,
            self.seed,
            self.max_coefficient,
            self.max_atoms,
        )
        return [{"name": str(formula), "formula": str(formula)} for formula in formulas]
