"""A rebuilt set of the paper's results beside the published one, with the size and the cause of each difference."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from pymatgen.core import Composition

from ..calibration.fit import NEAR_OPTIMUM
from ..thermo.selectivity import Criteria
from .assessment import select
from .campaign import THRESHOLD
from .findings import PUBLISHED_SCORES, Findings
from .tables import table_2_rows

_SAME_SCORE = 1e-5
_STANDARD_FORMS = {
    "syncotrain": " SynCoTrain gets the primitive cell here, and the authors' script runs in half precision.",
    "tsdnn": " Neighbours that tie for the last slot share it here.",
    "pu_cgcnn": " Neighbours that tie for the last slot share it here.",
}
_RECIPE_SHARES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "with Γ_obs < 100 meV/atom": lambda observed, optimal: observed < Criteria().max_gamma,
    "with Γ_opt < 100 meV/atom": lambda observed, optimal: optimal < Criteria().max_gamma,
    "with Γ_obs = Γ_opt": lambda observed, optimal: abs(observed - optimal) < 1e-9,
    "within 20 meV/atom of the optimum": lambda observed, optimal: abs(observed - optimal) < NEAR_OPTIMUM,
}


def compare(published: Findings, rebuilt: Findings, reference: str, not_run: dict[str, str]) -> list[dict[str, Any]]:
    """Rows of ``quantity, published, rebuilt, explanation``. ``not_run`` says why a model's scores were copied."""
    rows = [*_table_2(published, rebuilt, reference, not_run), *_agreement(published, rebuilt)]
    rows += _recipes(published, rebuilt, reference)
    return [dict(zip(("quantity", "published", "rebuilt", "explanation"), row, strict=True)) for row in rows]


def _table_2(published: Findings, rebuilt: Findings, reference: str, not_run: dict[str, str]) -> Iterator[tuple]:
    old, new = published.campaign, rebuilt.campaign
    place = {formula: index for index, formula in enumerate(old.formulas)}
    shared = [place[formula] for formula in new.formulas]

    def explanation(quantity: str, model: str | None) -> str:
        if quantity == "materials":
            lost = len(old.formulas) - len(shared)
            return f"{lost} have an element that the reference lacks." if lost else ""
        if quantity == "within_hull_bound":
            crossing = (old.within_hull_bound[shared] != new.within_hull_bound).sum()
            return (
                f"E_hull is recomputed from the published formation energies{_against(reference)}. "
                f"{_spread(old.energy_above_hull[shared], new.energy_above_hull)}, and {crossing} cross the bound."
            )
        if model is None:
            before, after = old.within_both_bounds[shared], new.within_both_bounds
            return (
                f"Γ_opt is recomputed{_against(reference)}, from the precursors within 50 meV/atom of the hull. "
                "It depends on the known phases' volumes, through their free energies, as well as on their energies. "
                f"{_spread(old.gamma_opt[shared], new.gamma_opt)}; {(after & ~before).sum()} materials enter this "
                f"count and {(before & ~after).sum()} leave it."
            )
        if model in not_run:
            return f"Copied from the paper, not recomputed: {not_run[model]}."
        return _score_differences(model, rebuilt, old.scores[model][shared])

    for label, row in table_2_rows(rebuilt):
        for theirs in select(published.assessment, row["quantity"], row["model"]):
            yield label, theirs["count"], row["count"], explanation(row["quantity"], row["model"])


def _score_differences(model: str, rebuilt: Findings, old: np.ndarray) -> str:
    new = rebuilt.campaign.scores[model]
    gaps = np.nan_to_num(np.abs(new - old))
    changed = ((old > THRESHOLD) != (new > THRESHOLD)).sum()
    if model == "synthnn":
        misread = np.array(["(" in Composition(formula).reduced_formula for formula in rebuilt.campaign.formulas])
        return (
            f"The authors' program drops a bracket's multiplier, so {misread.sum()} published scores are for another "
            f"composition; reading them correctly changes {changed} labels. The other {(~misread).sum()} scores "
            f"agree within {gaps[~misread].max(initial=0):.0e}."
        )
    used = select(rebuilt.assessment, "weights", model)
    copied = sum(row["count"] for row in used if row["weights"] == PUBLISHED_SCORES)
    return (
        f"Recomputed: {(gaps > _SAME_SCORE).sum()} scores differ by more than {_SAME_SCORE:g}, at most by "
        f"{gaps.max():.2g}, and {changed} labels change.{_STANDARD_FORMS.get(model, '')}"
        + (f" {copied} scores are copied from the paper, for want of a structure." if copied else "")
    )


def _agreement(published: Findings, rebuilt: Findings) -> Iterator[tuple]:
    for old, new in zip(*(select(each.assessment, "agreement") for each in (published, rebuilt)), strict=False):
        if old["models"] == new["models"]:
            label = f"Predicted synthesizable by {old['votes']} of {len(old['models'])} models"
            yield label, old["count"], new["count"], "" if old["count"] == new["count"] else "From the labels above."


def _recipes(published: Findings, rebuilt: Findings, reference: str) -> Iterator[tuple]:
    counts = [len(each.recipes) for each in (published, rebuilt)]
    yield "Literature recipes", *counts, "" if len(set(counts)) == 1 else "`kilnflow calibrate` lists those dropped."
    old, new = (np.array([[r["gamma_obs"], r["gamma_opt"]] for r in each.recipes]).T for each in (published, rebuilt))
    explanations = [
        f"Γ is recomputed{_against(reference)}, with the weights as the paper prints them.",
        f"{(old[1] > old[0] + 1e-9).sum()} published rows have Γ_opt above Γ_obs. Here a recipe's own route counts.",
        "As above. The paper's text gives 41 %, for recipes with exactly the optimal precursors.",
        "As above. The paper's text gives 63 %.",
    ]
    for (label, holds), explanation in zip(_RECIPE_SHARES.items(), explanations, strict=True):
        shares = (f"{holds(*gammas).mean():.1%}" for gammas in (old, new))
        yield f"Recipes {label}", *shares, explanation


def _against(reference: str) -> str:
    return "" if reference == "paper" else " against a reference that is not the paper's snapshot"


def _spread(old: np.ndarray, new: np.ndarray) -> str:
    median, high = 1000 * np.nanpercentile(np.abs(new - old), [50, 90])
    return f"The median difference is {median:.1f} meV/atom, the 90th percentile {high:.1f}"
