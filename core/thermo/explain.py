"""Why a route scores as it does: its interface hull, its strongest rival and its likely impurities."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..documents import Route, Stability
from ..errors import KilnflowError
from ..reference import Reference
from .competition import lower_hull, strongest_rival
from .conditions import GASES, Conditions
from .network import Interface, ReactionNetwork
from .routes import network_for


class Point(NamedTuple):
    x: float  # the share of atoms from the second precursor
    energy: float  # eV/atom
    solids: list[str]  # the products that are not gases


class Explanation(NamedTuple):
    route: Route
    temperature: float  # K
    point: Point
    points: np.ndarray  # x and eV/atom of every reaction at the interface
    hull: list[Point]
    competitor: str | None  # the lowest reaction at another mixing ratio; None if no other is downhill
    impurities: list[str]


def explain_route(
    target: Stability,
    reference: Reference,
    conditions: Conditions,
    reactants: Sequence[str],
    products: Sequence[str],
    temperature: float,
) -> Explanation:
    """One of the routes that `find_routes` gives, at one of the conditions' temperatures."""
    network = network_for(target, reference, conditions)
    for route, interface, row in network.routes_on_interfaces():
        if set(route.reactants) == set(reactants) and set(route.products) == set(products):
            return explain(network, route, interface, row, conditions.temperatures.index(temperature))
    raise KilnflowError(f"{' + '.join(reactants)} is not a route to {target.formula} under these conditions.")


def explain(network: ReactionNetwork, route: Route, interface: Interface, row: int, t: int) -> Explanation:
    """The impurities are the rival's solids, then those of the hull's vertices at and beside the route."""
    gases = [str(gas) for gas in GASES]

    def point(row: int) -> Point:
        solids = [formula for formula in network.reaction(interface, row).products if formula not in gases]
        return Point(float(interface.points[row, 0]), float(interface.points[row, 1 + t]), solids)

    here, hull = point(row), [point(vertex) for vertex in lower_hull(interface.points, t)]
    rival = strongest_rival(interface.points, t, here.x)
    beside = [vertex for vertex in hull if vertex.x == here.x]
    beside += [vertex for vertex in hull if vertex.x < here.x][-1:] + [vertex for vertex in hull if vertex.x > here.x][
        :1
    ]
    impurities = (solid for vertex in (point(rival), *beside) if vertex.energy < 0 for solid in vertex.solids)
    return Explanation(
        route,
        network.conditions.temperatures[t],
        here,
        interface.points[:, [0, 1 + t]],
        hull,
        network.reaction(interface, rival).reaction if interface.points[rival, 1 + t] < 0 else None,
        [solid for solid in dict.fromkeys(impurities) if solid not in route.products],
    )
