"""The phases that compete with a target, as arrays, and the routes among them."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache

import numpy as np

from ..documents import Route
from ..formula import CO2, H2O, O2, Formula
from ..reference import Phase, Reference
from . import interface
from .gibbs import free_energy, is_carbonate, is_hydroxide
from .hull import count_matrix

GASES = (O2, CO2, H2O)


def competing_phases(reference: Reference, elements: Collection[str]) -> list[Phase]:
    """The known phases of a system and, if it has oxygen, its carbonates and hydroxides."""
    phases = reference.phases_within(elements)
    if "O" in elements:
        for extra, belongs in (("C", is_carbonate), ("H", is_hydroxide)):
            if extra not in elements:
                phases += [phase for phase in reference.phases_within([*elements, extra]) if belongs(phase.formula)]
    return phases


class ReactionNetwork:
    """Known phases at some temperatures, ready to take any target made of their elements."""

    def __init__(self, phases: Iterable[Phase], shelf: Iterable[Formula], temperatures: Sequence[float]) -> None:
        gases = {gas: Phase(gas, 0.0, np.nan) for gas in GASES}
        self.phases = list((gases | {phase.formula: phase for phase in phases}).values())
        self.temperatures = list(temperatures)
        formulas = [phase.formula for phase in self.phases]
        self._index = {formula: index for index, formula in enumerate(formulas)}
        self._written = [(str(formula), formula.written_multiple) for formula in formulas]
        self._shelf = sorted({self._index[formula] for formula in shelf}, key=self._written.__getitem__)
        self._elements = sorted({element for formula in formulas for element in formula.elements})
        self._counts = count_matrix(formulas, self._elements)
        self._energies = np.array([self._formula_energy(phase) for phase in self.phases])

    def routes(self, target: Phase) -> list[Route]:
        """Every reaction of two precursors that gives the target, alone or with O2, CO2 or H2O."""
        counts, energies, made = self._with_target(target)
        shelf = np.array([index for index in self._shelf if index != made], dtype=np.int64)
        by_products = np.array([interface.NONE, *(self._index[gas] for gas in GASES)])
        no_reaction = np.zeros(len(self.temperatures))

        @cache
        def oxidation_energy(precursor: int) -> np.ndarray:
            _, points = interface.pair_reactions(counts, energies, precursor, self._index[O2])
            return points[:, 1:].min(axis=0, initial=0.0)

        routes = []
        for row in interface.balance_routes(counts, shelf, made, by_products).tolist():
            a, b, gas = map(int, row[:3])
            products, points = interface.pair_reactions(counts, energies, a, b)
            position = np.flatnonzero((products[:, 0] == max(made, gas)) & (products[:, 1] == min(made, gas)))[0]
            ends = map(oxidation_energy, (a, b)) if self._oxygen_competes(a, b) else (no_reaction, no_reaction)
            dg_rxn, c1, c2 = interface.route_metrics(points, position, *ends).tolist()

            written = [
                self._written[a],
                self._written[b],
                (str(target.formula), target.formula.written_multiple),
            ]
            written += [] if gas == interface.NONE else [self._written[gas]]
            amounts = [amount / multiple for amount, (_, multiple) in zip(row[3:], written, strict=False)]
            routes.append(
                Route(
                    reactants=[text for text, _ in written[:2]],
                    products=[text for text, _ in written[2:]],
                    coefficients=[amount / amounts[2] for amount in amounts],
                    dg_rxn=dg_rxn,
                    c1=c1,
                    c2=c2,
                )
            )
        return routes

    def interface_reactions(self, target: Phase, a: Formula, b: Formula) -> list[tuple[list[Phase], list[Phase]]]:
        """The reactants and products of every reaction on the interface hull of two precursors."""
        counts, energies, made = self._with_target(target)
        phases = [*self.phases[:made], target, *self.phases[made + 1 :]]
        pairs = [(self._index[a], self._index[b])]
        if self._oxygen_competes(*pairs[0]):
            pairs += [(precursor, self._index[O2]) for precursor in pairs[0]]
        return [
            (
                [phases[index] for index in pair],
                [phases[index] for index in products if index != interface.NONE],
            )
            for pair in pairs
            for products in interface.pair_reactions(counts, energies, *pair)[0].tolist()
        ]

    def _oxygen_competes(self, a: int, b: int) -> bool:
        return self._index[O2] in self._shelf and self._index[O2] not in (a, b)

    def _with_target(self, target: Phase) -> tuple[np.ndarray, np.ndarray, int]:
        """Counts and energies with the target added, or put in place of the phase of its formula, and its row."""
        row = self._index.get(target.formula, len(self.phases))
        counts = count_matrix([target.formula], self._elements)
        return (
            np.vstack([self._counts[:row], counts, self._counts[row + 1 :]]),
            np.vstack([self._energies[:row], self._formula_energy(target), self._energies[row + 1 :]]),
            row,
        )

    def _formula_energy(self, phase: Phase) -> np.ndarray:
        return phase.formula.atoms * free_energy(phase, self.temperatures)
