"""`kilnflow calibrate`."""

from pathlib import Path
from typing import Any

from ..core.settings import load_settings
from ..flows import CalibrationMaker
from ..makers import FitMaker
from ..stores import open_store
from ..stores.calibration import latest_summary
from . import local

_STATISTICS = {
    "loss": "sum of (Γ_obs - Γ_opt)², eV²/atom²",
    "observed_under_bound": "share with Γ_obs < 0.1 eV/atom",
    "optimal_under_bound": "share with Γ_opt < 0.1 eV/atom",
    "optimal": "share that are the optimal route",
    "near_optimal": "share within 0.02 eV/atom of it",
}


def calibrate(
    recipes: str | Path = "paper",
    *,
    reference: str | Path | None = None,
    store: str | Path | None = None,
    submit: bool = False,
    **fit: Any,
) -> list[dict[str, Any]]:
    """Evaluate recipes into ``calibration``, and return the summary as rows. ``fit`` holds `FitMaker`'s fields."""
    flow = CalibrationMaker(reference=str(reference or load_settings().reference), fit=FitMaker(**fit)).make(recipes)
    if submit:
        from .cluster.submission import submit as submit_flow

        return submit_flow(flow, store)
    with open_store(store) as results:
        local.run_flow(flow, results)
        return summary_rows(latest_summary(results) or {})


def summary_rows(summary: dict[str, Any]) -> list[dict[str, Any]]:
    """``value`` is under the paper's weights, and ``refitted`` under the new ones."""

    def row(
        quantity: str, value: Any, refitted: Any = None, interval: Any = (None, None), note: Any = None
    ) -> dict[str, Any]:
        return {
            "quantity": quantity,
            "value": value,
            "refitted": refitted,
            "low": interval[0],
            "high": interval[1],
            "note": note,
        }

    paper, refitted = summary["paper"], summary["refitted"]
    weights = zip(
        ("dg_rxn", "c1", "c2"), paper["weights"], refitted["weights"], summary["weight_intervals"], strict=True
    )
    hull_note = f"percentile {summary['hull_percentile']:g} of the targets' E_hull, eV/atom"
    gamma_note = f"percentile {summary['gamma_percentile']:g} of Γ_obs, eV/atom"
    return [
        *(
            row(f"dropped: {each['filter']}", each["count"], note=each["example"] and f"such as {each['example']}")
            for each in summary["dropped"]
        ),
        row("recipes", summary["recipes"]),
        row("targets", summary["targets"]),
        *(row(name, paper[name], refitted[name], note=note) for name, note in _STATISTICS.items()),
        *(row(f"{term}_weight", old, new, span, "95 % bootstrap interval") for term, old, new, span in weights),
        row("max_gamma", paper["gamma_bound"], refitted["gamma_bound"], note=gamma_note),
        row("max_energy_above_hull", summary["criteria"]["max_energy_above_hull"], note=hull_note),
    ]
