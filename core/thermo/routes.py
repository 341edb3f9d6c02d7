"""Finding the routes to a target, given a reference and the conditions of the lab."""

from collections.abc import Collection
from functools import lru_cache

from ..documents import Routes, Stability
from ..errors import KilnflowError
from ..formula import O2, Formula, parse_formula
from ..reference import Phase, Reference
from ..reference.table import check_energy_and_volume
from ..typed_formula import parse_typed_formula
from .conditions import Conditions
from .gibbs import check_free_energy_data, is_carbonate, is_hydroxide
from .network import KnownPhases, ReactionNetwork
from .shelf import on_shelf

NO_ROUTE = "There is no two-precursor route."


def find_routes(candidate: Stability, reference: Reference, conditions: Conditions) -> Routes:
    """ΔG_rxn, C1 and C2 of every route to a candidate. Other candidates never compete with it."""
    if candidate.formula is None or candidate.formation_energy_per_atom is None:
        return Routes(**candidate.carried())
    try:
        check_free_energy_data(parse_formula(candidate.formula))
    except KilnflowError as error:
        return Routes(**candidate.carried(reason=str(error)))
    routes = network_for(candidate, reference, conditions).routes()
    carried = candidate.carried(reason=None if routes else NO_ROUTE)
    return Routes(**carried, temperatures=conditions.temperatures, routes=routes)


def network_for(
    target: Stability, reference: Reference, conditions: Conditions, also_on_shelf: tuple[Formula, ...] = ()
) -> ReactionNetwork:
    """The network around a target that has an energy and a volume."""
    energy, volume = check_energy_and_volume(target.name, target.formation_energy_per_atom, target.volume_per_atom)
    formula = parse_formula(target.formula or "")
    check_free_energy_data(formula)
    return ReactionNetwork(
        _known_phases(reference, formula.elements, conditions, also_on_shelf), Phase(formula, energy, volume)
    )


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


def competing_phases(reference: Reference, elements: Collection[str]) -> list[Phase]:
    """The known phases of a system and, if it has oxygen, its carbonates and hydroxides."""
    phases = reference.phases_within(elements)
    if "O" in elements:
        for extra, belongs in (("C", is_carbonate), ("H", is_hydroxide)):
            if extra not in elements:
                phases += [phase for phase in reference.phases_within([*elements, extra]) if belongs(phase.formula)]
    return phases


@lru_cache(maxsize=4096)
def _known_phases(
    reference: Reference, target_elements: tuple[str, ...], conditions: Conditions, also_on_shelf: tuple[Formula, ...]
) -> KnownPhases:
    conditions.check_against(reference)
    elements = conditions.reacting_elements(target_elements)
    reference.check_elements(elements)
    phases = competing_phases(reference, elements)

    if conditions.precursors is None:
        shelf = {phase.formula for phase in phases if on_shelf(phase, reference)}
    else:
        shelf = conditions.own_shelf(target_elements, reference)
    shelf = (shelf | set(also_on_shelf)) - set(map(parse_formula, conditions.exclude))
    if conditions.atmosphere is not None:
        shelf = shelf | {O2} if conditions.supplies_oxygen else shelf - {O2}

    if conditions.competitors == "experimental":
        phases = [phase for phase in phases if phase.experimental or len(phase.formula.elements) == 1]
    # What is named joins the phases even if the paper's rule leaves it out, as it does an oxalate.
    phases += filter(None, map(reference.get, sorted(shelf | set(conditions.solid_by_products))))
    return KnownPhases(phases, shelf, conditions)
