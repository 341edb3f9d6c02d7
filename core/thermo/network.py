"""The phases that compete with a target, as arrays, and the routes among them."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..documents import Reaction, Route
from ..formula import O2, Formula, parse_formula
from ..reference import Phase
from .balancing import NONE, all_reactions, productive_pairs
from .competition import route_metrics
from .conditions import GASES, Conditions
from .gibbs import free_energy, pressure_energy
from .hull import count_matrix


class Interface(NamedTuple):
    """All that can happen between two precursors, in the arrays of `balancing` and `competition`."""

    phases: np.ndarray
    amounts: np.ndarray
    points: np.ndarray


class KnownPhases:
    """A system's known phases under some conditions, which all of its targets share."""

    def __init__(self, phases: Iterable[Phase], shelf: Iterable[Formula], conditions: Conditions) -> None:
        gases = {gas: Phase(gas, 0.0, np.nan) for gas in GASES}
        self.phases = list((gases | {phase.formula: phase for phase in phases}).values())
        self.conditions = conditions
        formulas = [phase.formula for phase in self.phases]
        self.index = {formula: index for index, formula in enumerate(formulas)}
        self.shelf = [self.index[formula] for formula in sorted(set(shelf), key=str)]
        self.by_products = [self.index[formula] for formula in {*GASES, *map(parse_formula, conditions.by_products)}]
        self.elements = sorted({element for formula in formulas for element in formula.elements})
        self.counts = count_matrix(formulas, self.elements)
        self.energies = np.array([self.formula_energy(phase) for phase in self.phases])

    def formula_energy(self, phase: Phase) -> np.ndarray:
        """eV per reduced formula, at each temperature."""
        pressure = self.conditions.pressure(phase.formula) if phase.formula in GASES else 1.0
        return _formula_energy(phase, tuple(self.conditions.temperatures), pressure)


@lru_cache(maxsize=65536)  # systems share their binary phases
def _formula_energy(phase: Phase, temperatures: tuple[float, ...], pressure: float) -> np.ndarray:
    dilution = 0 if pressure == 1 else pressure_energy(phase.formula, pressure, temperatures)
    return phase.formula.atoms * (free_energy(phase, temperatures) + dilution)


class ReactionNetwork:
    """Known phases and one target, which replaces any phase of its formula."""

    def __init__(self, known: KnownPhases, target: Phase) -> None:
        self.conditions = known.conditions
        self._target = row = known.index.get(target.formula, len(known.phases))
        self.phases = [*known.phases[:row], target, *known.phases[row + 1 :]]
        counts = count_matrix([target.formula], known.elements)
        self._counts = np.vstack([known.counts[:row], counts, known.counts[row + 1 :]])
        self._energies = np.vstack([known.energies[:row], known.formula_energy(target), known.energies[row + 1 :]])
        self._shelf = np.array([index for index in known.shelf if index != row], dtype=np.int64)
        self._products = np.array([row, *known.by_products])
        self._oxygen = known.index[O2] if known.index[O2] in known.shelf else NONE
        self._takes_up_oxygen = self.conditions.supplies_oxygen
        self._oxidations: dict[tuple[int, bool], Interface] = {}

    def routes(self) -> list[Route]:
        """Every reaction of two precursors that gives the target, alone or with one by-product."""
        return [route for route, _, _ in self.routes_on_interfaces()]

    def routes_on_interfaces(self) -> Iterator[tuple[Route, Interface, int]]:
        """Each route with the interface of its precursors, and its row there."""
        for interface, row in self.route_places():
            dg_rxn, c1, c2 = route_metrics(interface.points, row).tolist()
            yield Route(**self._written(interface, row), dg_rxn=dg_rxn, c1=c1, c2=c2), interface, row

    def route_places(self) -> Iterator[tuple[Interface, int]]:
        productive = productive_pairs(self._counts, self._shelf, NONE, self._products)
        if self._takes_up_oxygen:
            productive |= productive_pairs(self._counts, self._shelf, self._oxygen, self._products)
        allowed = np.zeros(len(self.phases) + 1, bool)  # the last entry stands for NONE
        allowed[[NONE, *self._products]] = True
        for a, b in self._shelf[np.argwhere(productive)].tolist():
            interface = self._interface(a, b)
            first, second, x = interface.phases[:, 3], interface.phases[:, 4], interface.points[:, 0]
            for row in np.flatnonzero((first == self._target) | (second == self._target)).tolist():
                if allowed[first[row]] and allowed[second[row]] and 0 < x[row] < 1:
                    yield interface, row

    def reaction(self, interface: Interface, row: int) -> Reaction:
        return Reaction(**self._written(interface, row))

    def _written(self, interface: Interface, row: int) -> dict[str, list]:
        """A reaction as text and coefficients, scaled to one formula of its first product: the target, if it is one."""
        reactants: list[tuple] = []
        products: list[tuple] = []
        terms = zip(interface.phases[row].tolist(), interface.amounts[row].tolist(), strict=True)
        for slot, (index, amount) in enumerate(terms):
            if index != NONE:
                formula = self.phases[index].formula
                term = (index != self._target, formula in GASES, str(formula), amount / formula.written_multiple)
                (reactants if slot < 3 else products).append(term)
        products.sort()
        return {
            "reactants": [text for _, _, text, _ in reactants],
            "products": [text for _, _, text, _ in products],
            "coefficients": [amount / products[0][3] for *_, amount in reactants + products],
        }

    def _interface(self, a: int, b: int) -> Interface:
        unreacted = Interface(
            np.array([[end, NONE, NONE, end, NONE] for end in (a, b)]),
            np.ones((2, 5)),
            np.zeros((2, 1 + self._energies.shape[1])),
        )
        unreacted.points[1, 0] = 1
        parts = [unreacted, self._reactions((a, b, NONE), a, b)]
        if self._oxygen not in (NONE, a, b):
            parts += [self._oxidation(a, at_left=True), self._oxidation(b, at_left=False)]
            parts += [self._reactions((a, b, self._oxygen), a, b)] if self._takes_up_oxygen else []
        return Interface(*map(np.concatenate, zip(*parts, strict=True)))

    def _oxidation(self, precursor: int, at_left: bool) -> Interface:
        """The reactions of one precursor with O2, which lie at its end of any interface."""
        if (precursor, at_left) not in self._oxidations:
            ends = (precursor, NONE) if at_left else (NONE, precursor)
            self._oxidations[precursor, at_left] = self._reactions((precursor, self._oxygen, NONE), *ends)
        return self._oxidations[precursor, at_left]

    def _reactions(self, reactants: tuple[int, int, int], a: int, b: int) -> Interface:
        return Interface(*all_reactions(self._counts, self._energies, np.array(reactants), a, b))
