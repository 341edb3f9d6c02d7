"""Finding the routes to a target, given a reference and the conditions of the lab."""

from dataclasses import dataclass, field
from functools import lru_cache

from monty.json import MSONable

from ..documents import Routes, Stability
from ..errors import KilnflowError
from ..formula import parse_formula, parse_typed_formula
from ..reference import Phase, Reference
from ..reference.table import check_energy_and_volume
from .gibbs import check_free_energy_data, check_temperatures
from .network import ReactionNetwork, competing_phases
from .shelf import on_shelf

PAPER_TEMPERATURES = (600.0, 900.0, 1200.0, 1500.0, 1800.0)  # K


@dataclass
class Conditions(MSONable):
    """How a target may be made. The defaults are the paper's protocol."""

    temperatures: list[float] = field(default_factory=lambda: list(PAPER_TEMPERATURES))  # K
    precursors: list[str] | None = None  # replaces the reference's shelf, unfiltered

    def __post_init__(self) -> None:
        self.temperatures = check_temperatures(self.temperatures)
        if self.precursors is not None:
            self.precursors = sorted({str(parse_typed_formula(text)) for text in self.precursors})

    def __hash__(self) -> int:
        return hash(repr(self))

    def check_against(self, reference: Reference) -> None:
        """Refuse named precursors that have no energy."""
        if unknown := [text for text in self.precursors or [] if reference.get(parse_formula(text)) is None]:
            raise KilnflowError(f'Reference "{reference.source}" has no entry for the precursor {", ".join(unknown)}.')


@lru_cache(maxsize=256)
def network_of(reference: Reference, elements: tuple[str, ...], conditions: Conditions) -> ReactionNetwork:
    """The network that all targets of one chemical system share."""
    conditions.check_against(reference)
    phases = competing_phases(reference, elements)
    if conditions.precursors is None:
        shelf = [phase for phase in phases if on_shelf(phase, reference)]
    else:
        # A named precursor outside the paper's set of phases, such as an oxalate, joins it.
        named = (reference.get(parse_formula(text)) for text in conditions.precursors)
        shelf = [phase for phase in named if phase and set(phase.formula.elements) <= {*elements, "C", "H", "O"}]
    return ReactionNetwork(phases + shelf, [phase.formula for phase in shelf], conditions.temperatures)


def find_routes(candidate: Stability, reference: Reference, conditions: Conditions) -> Routes:
    """ΔG_rxn, C1 and C2 of every route to a candidate. Other candidates never compete with it."""
    energy, volume = candidate.formation_energy_per_atom, candidate.volume_per_atom
    if candidate.formula is None or energy is None or volume is None:
        return Routes(**candidate.carried())
    formula = parse_formula(candidate.formula)
    try:
        check_free_energy_data(formula)
    except KilnflowError as error:
        return Routes(**candidate.carried(reason=str(error)))
    routes = network_of(reference, formula.elements, conditions).routes(Phase(formula, energy, volume))
    reason = None if routes else "There is no two-precursor route."
    return Routes(**candidate.carried(reason=reason), temperatures=conditions.temperatures, routes=routes)


def known_target(
    text: str, reference: Reference, formation_energy: float | None = None, volume: float | None = None
) -> Stability:
    """A typed formula with the reference's energy and volume per atom, or with the ones given."""
    formula = parse_typed_formula(text)
    reference.check_elements(formula.elements)
    if known := reference.get(formula):
        formation_energy = known.formation_energy_per_atom if formation_energy is None else formation_energy
        volume = known.volume_per_atom if volume is None else volume
    elif formation_energy is None and volume is None:
        raise KilnflowError(
            f'Reference "{reference.source}" has no entry for {formula}. Give its formation energy and volume, '
            f"or let `kilnflow assess {formula}` find them."
        )
    formation_energy, volume = check_energy_and_volume(text, formation_energy, volume)
    return Stability(
        name=text, formula=str(formula), formation_energy_per_atom=formation_energy, volume_per_atom=volume
    )
