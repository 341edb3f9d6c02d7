"""From ΔG_rxn, C1 and C2 to Γ and a verdict. Changing weights or bounds recomputes no chemistry."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from monty.json import MSONable

from ..documents import Routes
from ..errors import KilnflowError

Verdict = Literal["plausible", "disputed", "unstable", "unselective", "no_route"]


@dataclass
class Criteria(MSONable):
    """The weights of Γ and the bounds of a plausible material. The defaults are the paper's."""

    dg_rxn_weight: float = 0.16
    c1_weight: float = 0.56
    c2_weight: float = 0.28
    max_energy_above_hull: float = 0.1  # eV/atom
    max_gamma: float = 0.1  # eV/atom
    max_disagreement: float = 0.1  # eV/atom between two potentials; this bound is ours

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not math.isfinite(value) or (name.endswith("weight") and value < 0):
                raise KilnflowError(f"{name} cannot be {value}.")

    def gamma(self, dg_rxn: float, c1: float, c2: float) -> float:
        """Selectivity cost of one reaction in eV/atom; lower is better (main paper, Eq. 2)."""
        return self.dg_rxn_weight * dg_rxn + self.c1_weight * c1 + self.c2_weight * c2

    def verdict(self, energy_above_hull: float, gamma_opt: float | None, disagreement: float | None = None) -> Verdict:
        """``plausible`` under all the bounds; otherwise the first test that fails."""
        if energy_above_hull >= self.max_energy_above_hull:
            return "unstable"
        if gamma_opt is None:
            return "no_route"
        if gamma_opt >= self.max_gamma:
            return "unselective"
        return "disputed" if abs(disagreement or 0) > self.max_disagreement else "plausible"


def rank_routes(found: Routes, criteria: Criteria, best: int | None = None) -> list[dict[str, Any]]:
    """One row per route and temperature, lowest Γ first; or the ``best`` routes, each at its best temperature."""
    options = []
    for index, route in enumerate(found.routes):
        gammas = map(criteria.gamma, route.dg_rxn, route.c1, route.c2)
        at_each_temperature = [(gamma, index, t) for t, gamma in enumerate(gammas)]
        options += at_each_temperature if best is None else [min(at_each_temperature)]
    rows = []
    for gamma, index, t in sorted(options)[:best]:
        route = found.routes[index]
        rows.append(
            {
                "temperature": found.temperatures[t],
                "reaction": route.reaction,
                "reactants": route.reactants,
                "products": route.products,
                "dg_rxn": route.dg_rxn[t],
                "c1": route.c1[t],
                "c2": route.c2[t],
                "gamma": gamma,
            }
        )
    return rows
