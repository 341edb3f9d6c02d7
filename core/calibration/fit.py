"""Refitting the weights of Γ, and the bounds that the recipes imply."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..thermo.selectivity import Criteria
from .evaluate import EvaluatedRecipe

MAX_WEIGHT = 0.99
STARTS, RESAMPLES = 20, 200
NEAR_OPTIMUM = 0.02  # eV/atom


class Observations:
    """ΔG_rxn, C1 and C2 of each recipe and of its alternatives, for Γ under any weights."""

    def __init__(self, recipes: Sequence[EvaluatedRecipe]) -> None:
        self._observed = np.array([[r.dg_rxn[0], r.c1[0], r.c2[0]] for each in recipes if (r := each.observed)])
        self._alternatives = np.array([[r.dg_rxn[0], r.c1[0], r.c2[0]] for each in recipes for r in each.alternatives])
        self._starts = np.cumsum([0, *(len(each.alternatives) for each in recipes[:-1])])
        _, first, self.target_index = np.unique(
            [each.recipe.target for each in recipes], return_index=True, return_inverse=True
        )
        self.target_energies_above_hull = np.array([recipes[index].energy_above_hull for index in first])

    def gammas(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Γ_obs and Γ_opt of each recipe."""
        return self._observed @ weights, np.minimum.reduceat(self._alternatives @ weights, self._starts)

    def loss(self, weights: np.ndarray, repeats: np.ndarray | float = 1.0) -> float:
        observed, optimal = self.gammas(weights)
        return float((repeats * (observed - optimal) ** 2).sum())

    def fit(self, starts: np.ndarray, repeats: np.ndarray | float = 1.0) -> np.ndarray:
        """The best of SLSQP's results from each start, with the weights summing to 1."""
        from scipy.optimize import minimize

        limits = {"bounds": [(0, MAX_WEIGHT)] * 3, "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1}}
        results = [minimize(self.loss, start, (repeats,), "SLSQP", tol=1e-8, **limits) for start in starts]
        weights = np.clip(min(results, key=lambda result: (not result.success, result.fun)).x, 0, MAX_WEIGHT)
        return weights / weights.sum()


def summarise(
    recipes: Sequence[EvaluatedRecipe], gamma_percentile: float = 92, hull_percentile: float = 95, seed: int = 0
) -> dict[str, Any]:
    """The paper's statistics under its weights and under refitted ones, and the criteria that those imply.

    The weights' 95 % interval resamples targets, since recipes for one target are not independent.
    """
    observations, rng, paper = Observations(recipes), np.random.default_rng(seed), Criteria()
    weights = observations.fit(rng.dirichlet(np.ones(3), STARTS))
    targets = len(observations.target_energies_above_hull)
    draws = rng.multinomial(targets, np.full(targets, 1 / targets), RESAMPLES)
    resampled = [observations.fit(weights[None], draw[observations.target_index]) for draw in draws]

    def statistics(weights: np.ndarray) -> dict[str, Any]:
        observed, optimal = observations.gammas(weights)
        return {
            "weights": weights.tolist(),
            "loss": observations.loss(weights),
            "gamma_bound": float(np.percentile(observed, gamma_percentile)),
            "observed_under_bound": float(np.mean(observed < paper.max_gamma)),
            "optimal_under_bound": float(np.mean(optimal < paper.max_gamma)),
            "optimal": float(np.mean(observed - optimal < 1e-9)),
            "near_optimal": float(np.mean(observed - optimal < NEAR_OPTIMUM)),
        }

    refitted = statistics(weights)
    # Where nearly all targets are on the hull the percentile is 0, and nothing would be under it.
    hull_bound = max(1e-3, float(np.percentile(observations.target_energies_above_hull, hull_percentile)))
    return {
        "recipes": len(recipes),
        "targets": targets,
        "gamma_percentile": gamma_percentile,
        "hull_percentile": hull_percentile,
        "paper": statistics(np.array([paper.dg_rxn_weight, paper.c1_weight, paper.c2_weight])),
        "refitted": refitted,
        "weight_intervals": np.percentile(resampled, [2.5, 97.5], axis=0).T.tolist(),
        "criteria": asdict(Criteria(*refitted["weights"], hull_bound, refitted["gamma_bound"])),  # type: ignore[call-arg]
    }
