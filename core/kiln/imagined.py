"""The thermodynamics of a material that is only imagined: a formula with a guessed energy and volume."""

import math
from typing import NamedTuple

from ..documents import Stability
from ..formula import Formula
from ..reference import Phase, Reference
from ..thermo.competition import route_metrics
from ..thermo.conditions import Conditions
from ..thermo.hull import hull_of
from ..thermo.routes import network_for
from ..thermo.selectivity import Criteria

_CONDITIONS, _CRITERIA = Conditions(), Criteria()


class Mixture(NamedTuple):
    """The lowest mixture of the other known phases at a formula's composition."""

    energy: float  # eV/atom
    volume: float  # Å³/atom
    products: list[tuple[Phase, float]]  # with their atom fractions


def competing_mixture(formula: Formula, reference: Reference) -> Mixture:
    energy, products = hull_of(reference, formula.elements).without(formula).decompose(formula)
    return Mixture(energy, sum(phase.volume_per_atom * share for phase, share in products), products)


def imagined_gamma(formula: Formula, energy: float, volume: float, reference: Reference) -> float:
    """Γ_opt under the paper's protocol, for this formation energy and volume per atom; infinite with no route."""
    target = Stability(name="", formula=str(formula), formation_energy_per_atom=energy, volume_per_atom=volume)
    places = network_for(target, reference, _CONDITIONS).route_places()
    metrics = (route_metrics(interface.points, row).tolist() for interface, row in places)
    return min((min(map(_CRITERIA.gamma, *each)) for each in metrics), default=math.inf)
