"""The generation stage, through which every candidate enters the store."""

from dataclasses import dataclass, field
from typing import Any

from ..core.documents import Candidate
from ..core.generation.formulas import MAX_CELL_ATOMS
from ..core.generation.generator import Generator, consult_reference, generate_structures
from ..core.generation.search import ChargeSearch
from ..stores.records import Record
from .reference import Pin, load_pinned
from .stage import Partition, StageMaker, settings_of, stage_job


@dataclass
class GenerateMaker(StageMaker):
    """Give starting structures to the candidates that are only a formula, and new to the reference."""

    name: str = "generate"
    generator: Generator = field(default_factory=ChargeSearch)
    max_atoms: int = MAX_CELL_ATOMS  # per cell
    seed: int = 0

    @property
    def partition(self) -> Partition:
        return "gpu" if self.generator.needs_gpu else "cpu"

    @stage_job
    def make(self, candidates: list[dict[str, Any]], reference: Pin) -> list[str]:
        known, settings = load_pinned(reference), settings_of(self)
        inputs = [consult_reference(Candidate(**candidate), known) for candidate in candidates]
        return self.run_stage(
            "candidates",
            [Record.root(c).child("candidates", settings if c.is_bare_formula else None) for c in inputs],
            lambda todo: generate_structures(todo, self.generator, self.max_atoms, self.seed),
        )
