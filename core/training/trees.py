"""Gradient-boosted trees that come out the same on any number of cores."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..parallel import available_cores

if TYPE_CHECKING:
    from lightgbm import Booster


def grow_trees(
    features: np.ndarray, targets: np.ndarray, count: int, seed: int, weights: np.ndarray | None = None, **settings: Any
) -> "Booster":
    """``settings`` are LightGBM's."""
    import lightgbm

    learning = {"learning_rate": 0.05, "feature_fraction": 0.3, "max_bin": 127, "lambda_l2": 10}
    running = {
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": available_cores(),
        "verbose": -1,
    }
    return lightgbm.train(learning | running | settings, lightgbm.Dataset(features, targets, weight=weights), count)
