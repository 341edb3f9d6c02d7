"""Routes as reaction-network's objects, for going on with its tools. None of this starts Ray."""

from pymatgen.entries.computed_entries import ComputedEntry, ConstantEnergyAdjustment, EnergyAdjustment
from rxn_network.core import Composition
from rxn_network.entries.experimental import ExperimentalReferenceEntry
from rxn_network.entries.gibbs import GibbsComputedEntry
from rxn_network.reactions.computed import ComputedReaction
from rxn_network.reactions.hull import InterfaceReactionHull

from ..documents import Reaction, Route
from ..formula import CO2, H2O, parse_formula
from ..reference import Phase
from .conditions import GASES, Conditions
from .gibbs import carbonate_correction, gas_table, pressure_energy
from .network import ReactionNetwork


class GasEntry(ExperimentalReferenceEntry):
    """CO2 or H2O on our table. reaction-network's own NIST table has no H2O."""

    REFERENCES: dict = {str(gas): gas_table(gas) for gas in (CO2, H2O)}  # noqa: RUF012


def to_entry(phase: Phase, temperature: float, conditions: Conditions | None = None) -> ComputedEntry:
    """A phase as an entry with the same free energy as ours."""
    formula, composition = phase.formula, Composition(str(phase.formula))
    # reaction-network looks its tables up by str(temperature).
    temperature = int(temperature) if float(temperature).is_integer() else temperature
    pressure = conditions.pressure(formula) if conditions and formula in GASES else 1.0
    per_atom = {
        "Carbonate correction": carbonate_correction(formula),
        "Partial pressure": float(pressure_energy(formula, pressure, [temperature])[0]),
    }
    adjustments: list[EnergyAdjustment] = [
        ConstantEnergyAdjustment(value * composition.num_atoms, name=name) for name, value in per_atom.items() if value
    ]
    if formula in (CO2, H2O):
        return GasEntry(composition, temperature, adjustments)
    energy = phase.formation_energy_per_atom if len(composition) > 1 else 0.0
    return GibbsComputedEntry(
        composition, energy, phase.volume_per_atom, temperature, adjustments, entry_id=phase.material_id
    )


def to_computed_reaction(reaction: Reaction, network: ReactionNetwork, temperature: float) -> ComputedReaction:
    """One of ``network.routes()`` at a temperature."""
    phases = {phase.formula: phase for phase in network.phases}
    reactants, products = (
        [to_entry(phases[parse_formula(text)], temperature, network.conditions) for text in side]
        for side in (reaction.reactants, reaction.products)
    )
    return ComputedReaction.balance(reactants, products)


def to_interface_hull(route: Route, network: ReactionNetwork, temperature: float) -> InterfaceReactionHull:
    """The hull of all the reactions that compete with one of ``network.routes()``."""
    interface = next(interface for other, interface, _ in network.routes_on_interfaces() if other == route)
    reactions = (network.reaction(interface, row) for row in range(2, len(interface.points)))
    a, b = map(Composition, route.reactants[:2])
    return InterfaceReactionHull(a, b, [to_computed_reaction(reaction, network, temperature) for reaction in reactions])
