"""The ``calibration`` and ``calibration_summary`` collections."""

import time
from collections.abc import Sequence
from typing import Any

from ..core.calibration.evaluate import EvaluatedRecipe
from ..core.documents import Route
from ..core.errors import KilnflowError
from ..core.formula import parse_formula
from ..core.thermo.selectivity import Criteria
from .results import ResultStore
from .schema import SCHEMA_VERSION


def save_calibration(
    store: ResultStore,
    key: str,
    recipes: Sequence[EvaluatedRecipe],
    summary: dict[str, Any],
    provenance: dict[str, Any],
) -> None:
    """A row per recipe, under the paper's weights, and then the summary that makes this calibration the latest."""
    stamp = {"schema_version": SCHEMA_VERSION, "provenance": provenance}
    rows = [
        {"key": f"{key}-{number}", "calibration_key": key} | _row(each) | stamp for number, each in enumerate(recipes)
    ]
    store["calibration"].update(rows)
    store["calibration_summary"].update({"key": key, **summary, **stamp, "created_at": time.time()})


def _row(evaluated: EvaluatedRecipe) -> dict[str, Any]:
    def gamma(route: Route) -> float:
        return Criteria().gamma(route.dg_rxn[0], route.c1[0], route.c2[0])

    recipe, observed, optimal = evaluated.recipe, evaluated.observed, min(evaluated.alternatives, key=gamma)
    assert observed is not None
    return {
        "target": recipe.target,
        "chemsys": parse_formula(recipe.target).chemsys,
        "reaction": observed.reaction,
        "reactants": observed.reactants,
        "products": observed.products,
        "temperature": recipe.temperature,
        "energy_above_hull": evaluated.energy_above_hull,
        "dg_rxn": observed.dg_rxn[0],
        "c1": observed.c1[0],
        "c2": observed.c2[0],
        "gamma_obs": gamma(observed),
        "gamma_opt": gamma(optimal),
        "optimal_reaction": optimal.reaction,
        "dois": recipe.dois,
        "status": "ok",
    }


def latest_summary(store: ResultStore) -> dict[str, Any] | None:
    return store["calibration_summary"].query_one(properties={"_id": 0}, sort={"created_at": -1})


def latest_recipes(store: ResultStore) -> list[dict[str, Any]]:
    """The rows of the latest calibration, if there is one."""
    summary = latest_summary(store)
    return list(store["calibration"].query({"calibration_key": summary["key"]}, {"_id": 0})) if summary else []


def calibrated_criteria(store: ResultStore) -> Criteria:
    """The refitted weights and derived bounds of the latest calibration."""
    if (summary := latest_summary(store)) is None:
        raise KilnflowError("This store has no calibration. Run `kilnflow calibrate` first.")
    return Criteria(**summary["criteria"])
