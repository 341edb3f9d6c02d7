"""Routes as reaction-network's objects, for going on with its tools. None of this starts Ray."""

from collections.abc import Sequence

from pymatgen.entries.computed_entries import ComputedEntry, ConstantEnergyAdjustment
from rxn_network.core import Composition
from rxn_network.entries.experimental import ExperimentalReferenceEntry
from rxn_network.entries.gibbs import GibbsComputedEntry
from rxn_network.reactions.computed import ComputedReaction
from rxn_network.reactions.hull import InterfaceReactionHull

from ..documents import Route
from ..formula import CO2, H2O, parse_formula
from ..reference import Phase
from .gibbs import carbonate_correction, gas_table
from .network import ReactionNetwork


class GasEntry(ExperimentalReferenceEntry):
    """CO2 or H2O on our table. reaction-network's own NIST table has no H2O."""

    REFERENCES: dict = {str(gas): gas_table(gas) for gas in (CO2, H2O)}  # noqa: RUF012


def to_entry(phase: Phase, temperature: float) -> ComputedEntry:
    """A phase as an entry with the same free energy as ours."""
    composition = Composition(str(phase.formula))
    # reaction-network looks its tables up by str(temperature).
    temperature = int(temperature) if float(temperature).is_integer() else temperature
    if phase.formula in (CO2, H2O):
        return GasEntry(composition, temperature)
    carbonate = carbonate_correction(phase.formula) * composition.num_atoms
    return GibbsComputedEntry(
        composition,
        phase.formation_energy_per_atom if len(composition) > 1 else 0.0,
        phase.volume_per_atom,
        temperature,
        energy_adjustments=[ConstantEnergyAdjustment(carbonate, name="Carbonate correction")] if carbonate else None,
        entry_id=phase.material_id,
    )


def to_computed_reaction(route: Route, target: Phase, network: ReactionNetwork, temperature: float) -> ComputedReaction:
    """One of ``network.routes(target)`` at a temperature."""
    phases = {phase.formula: phase for phase in [*network.phases, target]}
    reactants, products = ([phases[parse_formula(text)] for text in side] for side in (route.reactants, route.products))
    return _balanced(reactants, products, temperature)


def to_interface_hull(
    route: Route, target: Phase, network: ReactionNetwork, temperature: float
) -> InterfaceReactionHull:
    """The hull of all reactions that compete with one of ``network.routes(target)``."""
    a, b = map(parse_formula, route.reactants)
    reactions = [_balanced(*sides, temperature) for sides in network.interface_reactions(target, a, b)]
    return InterfaceReactionHull(Composition(str(a)), Composition(str(b)), reactions)


def _balanced(reactants: Sequence[Phase], products: Sequence[Phase], temperature: float) -> ComputedReaction:
    return ComputedReaction.balance(
        [to_entry(phase, temperature) for phase in reactants], [to_entry(phase, temperature) for phase in products]
    )
