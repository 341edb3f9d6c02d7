"""From a chemical system to ranked new materials."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jobflow import Flow

from ..core.formula import chemsys, parse_system
from ..core.hashing import content_key
from ..core.predictors import load_predictor
from ..core.reference import Reference
from ..makers import FormulasMaker, ReferenceMaker
from ..makers.reference import pin
from .pipeline import PipelineMaker, labelled


@dataclass
class ScreeningMaker(PipelineMaker):
    """``ScreeningMaker(relax=RelaxMaker(fmax=0.05)).make("La-Nb-O")``"""

    name: str = "screen"
    formulas: FormulasMaker = field(default_factory=FormulasMaker)

    def make(self, system: str, *pooled: str) -> Flow:
        """A flow for one system, or for several that share a relaxation job large enough to fill a GPU."""
        systems = {chemsys(elements): elements for elements in map(parse_system, (system, *pooled))}
        reference = self.prepare()
        for elements in systems.values():
            self.check_system(elements, reference)
        checked = ReferenceMaker().make(pin(reference))
        draws = {name: labelled(self.formulas.make(name, checked.output), name) for name in systems}
        flow = self.connect(checked, {name: draw.output for name, draw in draws.items()}, draws.values())
        flow.metadata["batch_keys"] = self.batch_keys(systems)
        return flow

    def prepare(self) -> Reference:
        if self.formulas.rank:
            load_predictor(self.formulas.rank).fetch()
        return super().prepare()

    def check_system(self, elements: Sequence[str], reference: Reference) -> None:
        """Refuse a system that could not be screened, before any job runs."""
        self.check_can_relax(elements, reference)
        self.reaction_network.conditions.own_shelf(elements, reference)
        self.formulas.ranker(elements, reference)

    def batch_keys(self, systems: Iterable[str]) -> dict[str, str]:
        """For each system's name, what identifies this screening of it."""
        identity, names = self.identity(self.prepare()), (chemsys(parse_system(system)) for system in systems)
        return {name: content_key(identity, name) for name in names}
