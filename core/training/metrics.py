"""How well scores tell positives from negatives."""

import numpy as np

from ..report.campaign import THRESHOLD


def accepted_share(scores: np.ndarray) -> float | None:
    return float((scores > THRESHOLD).mean()) if len(scores) else None


def rates(scores: np.ndarray, labels: np.ndarray, suffix: str = "") -> dict[str, float]:
    """The true positive and true negative rates and their mean; nothing unless both classes occur."""
    hits, false_alarms = accepted_share(scores[labels]), accepted_share(scores[~labels])
    if hits is None or false_alarms is None:
        return {}
    values = {"tpr": hits, "tnr": 1 - false_alarms, "balanced_accuracy": (hits + 1 - false_alarms) / 2}
    return {name + suffix: value for name, value in values.items()}


def calibration_error(scores: np.ndarray, labels: np.ndarray, bins: int = 10) -> float:
    """The mean gap between a probability and the share of positives among like probabilities."""
    return float(abs(np.bincount((scores * bins).astype(int).clip(max=bins - 1), scores - labels)).sum() / len(scores))
