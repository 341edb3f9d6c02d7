"""The paper's comparison of models with thermodynamics, as rows that each hold one ``quantity``."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np

from ..parallel import one_blas_thread
from ..predictors.predictor import estimates_verdict
from .campaign import THRESHOLD, Campaign
from .statistics import Statistic, pearson, roc_auc, share, spearman, windows, with_interval

Row = dict[str, Any]

WINDOWS = {"energy_above_hull": 0.030, "gamma_opt": 0.033}  # eV/atom, as in the paper's Figures 4 and 5


def assess(campaign: Campaign) -> list[Row]:
    """A value that is undefined, such as an AUC with no plausible material, is None."""
    with one_blas_thread():
        rows = [*_counts(campaign), *_metrics(campaign), *_trends(campaign)]
        rows += [*_agreement(campaign), *_correlations(campaign)] if len(campaign.scores) > 1 else []
    return [
        {field: None if isinstance(value, float) and math.isnan(value) else value for field, value in row.items()}
        for row in rows
    ]


def weights_used(scores: Iterable[dict[str, Any]]) -> list[Row]:
    """From documents of ``scores``: how many of each model's came from each set of weights."""
    used = Counter(
        (score["model"], str(score["provenance"].get("weights")), score["provenance"].get("bags"))
        for score in scores
        if score["score"] is not None and not estimates_verdict(score["model"])
    )
    return [
        _row("weights", model, None, weights=weights, bags=bags, count=count)
        for (model, weights, bags), count in sorted(used.items(), key=str)
    ]


def select(rows: Iterable[Row], quantity: str, model: str | None = None) -> list[Row]:
    return [row for row in rows if row["quantity"] == quantity and model in (None, row["model"])]


def _row(quantity: str, model: str | None, value: float | None, **more: Any) -> Row:
    return {"quantity": quantity, "model": model, "value": value, **more}


def _tally(quantity: str, model: str | None, flags: np.ndarray, **more: Any) -> Row:
    fraction = float(flags.mean()) if len(flags) else None
    return _row(quantity, model, fraction, count=int(flags.sum()), total=len(flags), **more)


def _counts(campaign: Campaign) -> Iterator[Row]:
    """The paper's Table 2. A model's share is of the materials that it scored."""
    yield _tally("materials", None, np.ones_like(campaign.plausible))
    for model, scores in campaign.scores.items():
        yield _tally("predicted_synthesizable", model, scores[~np.isnan(scores)] > THRESHOLD)
    yield _tally("within_hull_bound", None, campaign.within_hull_bound)
    yield _tally("within_both_bounds", None, campaign.within_both_bounds)
    yield _tally("plausible", None, campaign.plausible)


def _metrics(campaign: Campaign) -> Iterator[Row]:
    def metric(quantity: str, model: str, statistic: Statistic, rows: np.ndarray) -> Row:
        value, low, high = with_interval(statistic, campaign.systems[rows])
        return _row(quantity, model, value, low=low, high=high, total=int(rows.sum()))

    for model, scores in campaign.scores.items():
        scored = ~np.isnan(scores)
        yield metric("roc_auc", model, roc_auc(scores[scored], campaign.plausible[scored]), scored)
        for quantity in WINDOWS:
            energies = campaign.energies(quantity)
            rows = scored & ~np.isnan(energies)
            yield metric(f"spearman_{quantity}", model, spearman(scores[rows], energies[rows]), rows)
        rows = scored & ~campaign.plausible
        yield metric("over_prediction_rate", model, share(scores[rows] > THRESHOLD), rows)


def _trends(campaign: Campaign) -> Iterator[Row]:
    """The moving share of materials called synthesizable, against each energy."""
    for model, scores in campaign.scores.items():
        for quantity, width in WINDOWS.items():
            energies = campaign.energies(quantity)
            if (rows := ~np.isnan(scores + energies)).any():
                centres, members = windows(energies[rows], width, width / 3)
                positive = scores[rows] > THRESHOLD
                curve = {
                    "energies": centres.tolist(),
                    "fractions": [float(positive[each].mean()) if len(each) else None for each in members],
                    "totals": [len(each) for each in members],
                }
                yield _row(f"predicted_by_{quantity}", model, None, **curve)


def _agreement(campaign: Campaign) -> Iterator[Row]:
    votes, models = campaign.votes(), campaign.main_models
    for count in range(len(models) + 1):
        energies = campaign.energy_above_hull[votes == count]
        mean = float(energies.mean()) if len(energies) else None
        flags = votes[~np.isnan(votes)] == count
        yield _tally("agreement", None, flags, votes=count, models=models, mean_energy_above_hull=mean)


def _correlations(campaign: Campaign) -> Iterator[Row]:
    for (model, first), (other, second) in combinations(campaign.scores.items(), 2):
        both = ~np.isnan(first + second)
        x, y, once = first[both], second[both], np.ones(both.sum())
        for quantity, value in {
            "pair_pearson": pearson(x, y),
            "pair_spearman": spearman(x, y)(once),
            "pair_same_label": share((x > THRESHOLD) == (y > THRESHOLD))(once),
        }.items():
            yield _row(quantity, model, value, other_model=other, total=len(x))
