"""Fitting `kiln`'s estimator and its calibration."""

from itertools import pairwise

import numpy as np
from scipy.optimize import lsq_linear, minimize

from ..parallel import available_cores
from ..training.trees import grow_trees
from .estimator import DERIVED, FRACTIONS, HEADS, Estimates, Estimator, probability, scaled_targets, standardised

TREES = 1000
TREE_SETTINGS = {"num_leaves": 24, "min_data_in_leaf": 15, "feature_fraction": 0.25, "extra_trees": True}
PERCEPTRONS, WIDTH, DROPOUT = 4, 128, 0.25
EPOCHS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 80, 128, 4e-3, 0.3  # an epoch is the examples' total weight
FRACTION_SPREAD = 0.125  # one for all elements; standardising would blow up the rare ones
MIN_ELEMENT_VOLUME = 1.0  # Å³/atom
REFERENCE_WEIGHT = 0.2  # of a known phase, beside a formula that the pipeline labelled


def fit_estimator(columns: np.ndarray, energies: np.ndarray, volumes: np.ndarray, seed: int) -> Estimator:
    """``columns`` are the features and then the `ORIGINS`. The rest are as `Estimator.heads` should give them."""
    _, from_reference, made = columns[:, -3:].T.astype(bool)
    weights, rival = np.where(from_reference, REFERENCE_WEIGHT, 1), made | ~from_reference
    relative = columns[:, FRACTIONS] * (weights**0.5 / volumes)[:, None]
    element_volumes = lsq_linear(relative, weights**0.5, (MIN_ELEMENT_VOLUME, np.inf), "bvls").x
    targets = scaled_targets(energies, volumes / (columns[:, FRACTIONS] @ element_volumes))
    boosters = [
        grow_trees(columns[:, DERIVED], target, TREES, seed, weights, objective="huber", alpha=0.4, **TREE_SETTINGS)
        for target in targets.T
    ]
    blind = np.hstack([columns[rival, DERIVED][:, :-3], np.zeros_like(columns[rival, -3:])])
    boosters.append(
        grow_trees(blind, made[rival], TREES // 4, seed, weights[rival], objective="binary", **TREE_SETTINGS)
    )
    arrays = {
        head: np.frombuffer(booster.model_to_string().partition("\nfeature_importances")[0].encode(), np.uint8)
        for head, booster in zip(HEADS, boosters, strict=True)
    }

    low, high = np.percentile(columns[~from_reference], [0.2, 99.8], axis=0).astype(np.float32)
    low[-3:], high[-3:] = 0, 1
    arrays["element_volumes"] = element_volumes
    clipped = columns.clip(low, high)
    arrays |= {"low": low, "high": high, "mean": clipped.mean(axis=0), "spread": clipped.std(axis=0) + 1e-3}
    for name, value in {"low": 0, "high": 1, "mean": 0, "spread": FRACTION_SPREAD}.items():
        arrays[name][FRACTIONS] = value
    return Estimator(arrays | _fit_perceptrons(standardised(columns, arrays), targets, weights, seed))


def _fit_perceptrons(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Several at once: each array's first axis is the perceptron."""
    import torch
    from torch.nn.functional import dropout, silu, smooth_l1_loss

    torch.set_num_threads(available_cores())
    torch.manual_seed(seed)
    parameters = {}
    for layer, (rows, columns) in enumerate(pairwise([inputs.shape[1], WIDTH, WIDTH, targets.shape[1]])):
        parameters[f"{layer}.weight"] = (torch.randn(PERCEPTRONS, rows, columns) / (3 * rows) ** 0.5).requires_grad_()
        parameters[f"{layer}.bias"] = torch.zeros(PERCEPTRONS, 1, columns, requires_grad=True)
    optimizer = torch.optim.AdamW(parameters.values(), weight_decay=WEIGHT_DECAY, fused=True)
    x, y, steps = torch.tensor(inputs), torch.tensor(targets).float(), round(EPOCHS * weights.sum() / BATCH)
    draws = np.random.default_rng(seed).choice(len(x), (steps, PERCEPTRONS, BATCH), p=weights / weights.sum())
    for step, batch in enumerate(torch.tensor(draws)):
        h = x[batch]
        for layer in range(3):
            h = dropout(silu(h), DROPOUT * (layer == 1)) if layer else h
            h = torch.baddbmm(parameters[f"{layer}.bias"], h, parameters[f"{layer}.weight"])
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 50, 1 - step / steps)
        optimizer.zero_grad()
        smooth_l1_loss(h, y[batch], beta=0.3).backward()
        optimizer.step()
    return {name: parameter.detach().numpy() for name, parameter in parameters.items()}


def fit_calibration(estimates: Estimates, labels: np.ndarray, weights: np.ndarray, quick: np.ndarray) -> np.ndarray:
    """The likeliest parameters of `probability`, given estimates from models that never saw these examples."""
    start = np.array([3.0, -30, 5, -50, -3, 1, 0])

    def cost(calibration: np.ndarray) -> float:
        p = probability(estimates, calibration, quick).clip(1e-9, 1 - 1e-9)
        stray = (calibration - start) / (abs(start) + 1)  # keeps a small sample from being fitted perfectly
        return stray @ stray - weights @ np.log(np.where(labels, p, 1 - p))

    return minimize(cost, start).x
