"""Rank statistics in which each row counts some number of times, and their bootstrap over chemical systems."""

from collections.abc import Callable

import numpy as np

RESAMPLES = 1000

Statistic = Callable[[np.ndarray], float]  # of how many times each row counts; NaN where it is undefined


def _ranker(values: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From the rows' repeats to their mid-ranks, counted from a half. The sorting is done once."""
    _, places = np.unique(values, return_inverse=True)

    def ranks(repeats: np.ndarray) -> np.ndarray:
        ties = np.bincount(places, repeats)
        return (ties.cumsum() - ties / 2)[places]

    return ranks


def roc_auc(scores: np.ndarray, positive: np.ndarray) -> Statistic:
    """The chance that a positive row outscores a negative one, with a tie counting half."""
    ranks = _ranker(scores)

    def statistic(repeats: np.ndarray) -> float:
        positives = repeats * positive
        count = positives.sum()
        return _ratio(positives @ ranks(repeats) - count**2 / 2, count * (repeats.sum() - count))

    return statistic


def spearman(x: np.ndarray, y: np.ndarray) -> Statistic:
    x_ranks, y_ranks = _ranker(x), _ranker(y)

    def statistic(repeats: np.ndarray) -> float:
        middle = repeats.sum() / 2
        a, b = x_ranks(repeats) - middle, y_ranks(repeats) - middle
        weighted = repeats * a
        return _ratio(weighted @ b, np.sqrt((weighted @ a) * ((repeats * b) @ b)))

    return statistic


def pearson(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if len(x) and np.ptp(x) and np.ptp(y) else np.nan


def share(flags: np.ndarray) -> Statistic:
    return lambda repeats: _ratio(repeats @ flags, repeats.sum())


def with_interval(statistic: Statistic, systems: np.ndarray, seed: int = 0) -> tuple[float, float, float]:
    """The value, and its 95 % interval when whole systems are resampled, since a system's materials are alike."""
    names, members = np.unique(systems, return_inverse=True)
    value = statistic(np.ones(len(systems)))
    if len(names) < 2 or np.isnan(value):
        return value, np.nan, np.nan
    draws = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    low, high = np.nanpercentile([statistic(draw[members]) for draw in draws.astype(float)], [2.5, 97.5])
    return value, float(low), float(high)


def windows(x: np.ndarray, width: float, step: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """Centres along `plotted_range`, and the indices of the values within half a ``width`` of each."""
    low, high = plotted_range(x)
    step = max(step, (high - low) / 400)
    centres = step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)
    order = x.argsort()
    starts, ends = x[order].searchsorted(centres - width / 2), x[order].searchsorted(centres + width / 2)
    return centres, [order[start:end] for start, end in zip(starts, ends, strict=True)]


def plotted_range(x: np.ndarray) -> tuple[float, float]:
    """All but the outermost half percent at each end, which would squeeze the rest."""
    return float(np.percentile(x, 0.5, method="lower")), float(np.percentile(x, 99.5, method="higher"))


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else np.nan
