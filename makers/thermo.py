"""The phase-diagram and reaction-network stages."""

from dataclasses import dataclass, field

from ..core.thermo.conditions import Conditions
from ..core.thermo.routes import find_routes
from ..core.thermo.stability import assess_stability
from ..stores.records import load_records
from .reference import Pin, load_pinned
from .stage import StageMaker, current_store, settings_of, stage_job


@dataclass
class PhaseDiagramMaker(StageMaker):
    """E_hull, decomposition energy and products of each ground state."""

    name: str = "phase diagram"

    @stage_job
    def make(self, ground_states: list[str], reference: Pin, after: object = None) -> list[str]:
        known = load_pinned(reference)
        records = load_records(current_store(), "ground_states", ground_states)
        return self.run_stage(
            "stabilities",
            [
                record.child("stabilities", {"reference_digest": known.digest}).noting(reference=reference)
                for record in records
            ],
            lambda todo: (assess_stability(state, known) for state in todo),
        )


@dataclass
class ReactionNetworkMaker(StageMaker):
    """ΔG_rxn, C1 and C2 of every route. The builders turn them into Γ."""

    name: str = "reaction network"
    conditions: Conditions = field(default_factory=Conditions)

    @stage_job
    def make(self, stabilities: list[str], reference: Pin) -> list[str]:
        known, settings = load_pinned(reference), settings_of(self)
        return self.run_stage(
            "routes",
            [record.child("routes", settings) for record in load_records(current_store(), "stabilities", stabilities)],
            lambda todo: (find_routes(candidate, known, self.conditions) for candidate in todo),
        )
