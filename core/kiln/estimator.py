"""From features to the energy and volume that a search would find, and from those to a probability."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..formula import Formula
from ..parallel import one_blas_thread
from ..predictors.compositions import HEAVIEST_ELEMENT
from ..reference import Reference
from .imagined import Mixture, imagined_gamma

ENERGY_SCALE = 0.15  # eV/atom; an error counts for less beyond it
VOLUME_SCALE = 0.25  # of the logarithm
MAX_GAMMA = 0.5  # eV/atom, which also stands for having no route
HEADS = ("energy", "volume", "made")
FRACTIONS, DERIVED = slice(HEAVIEST_ELEMENT), slice(HEAVIEST_ELEMENT, None)  # of the features; trees see only the rest

# The last columns of the features say where an example's label came from. A prediction has them at zero.
ORIGINS = ("quick search", "reference", "experiment")


class Estimates(NamedTuple):
    energy: np.ndarray  # eV/atom above the competing mixture
    gamma: np.ndarray  # eV/atom; Γ_opt at the estimated energy and volume
    made: np.ndarray  # the log-odds of being an experimental phase that was hidden from the reference


def scaled_targets(energy: np.ndarray, volume_ratio: np.ndarray) -> np.ndarray:
    """What the first two heads learn. A volume counts from the sum of its elements'. Outliers are cut."""
    return np.column_stack(
        [np.arcsinh(energy.clip(-0.15, 0.6) / ENERGY_SCALE), np.log(volume_ratio).clip(-0.4, 0.5) / VOLUME_SCALE]
    )


class Estimator:
    """Boosted trees for each of `HEADS`. The first two are averaged with perceptrons, whose errors differ."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        from lightgbm import Booster

        self.arrays = dict(arrays)
        self._trees = [Booster(model_str=self.arrays[head].tobytes().decode()) for head in HEADS]

    def heads(self, features: np.ndarray) -> np.ndarray:
        """For each row: eV/atom above the competing mixture, Å³/atom, and the log-odds of having been made."""
        columns = np.hstack([features, np.zeros((len(features), len(ORIGINS)), np.float32)])
        heads = np.column_stack(
            [trees.predict(columns[:, DERIVED], raw_score=True, num_threads=1) for trees in self._trees]
        )
        h = standardised(columns, self.arrays)
        with one_blas_thread():
            for layer in range(3):
                h = (h * expit(h) if layer else h) @ self.arrays[f"{layer}.weight"] + self.arrays[f"{layer}.bias"]
        energy, volume = (heads[:, :2] + h.mean(axis=0)).T / 2
        additive = features[:, FRACTIONS] @ self.arrays["element_volumes"]
        return np.column_stack([ENERGY_SCALE * np.sinh(energy), additive * np.exp(VOLUME_SCALE * volume), heads[:, 2]])


def standardised(columns: np.ndarray, ranges: Mapping[str, np.ndarray]) -> np.ndarray:
    return (columns.clip(ranges["low"], ranges["high"]) - ranges["mean"]) / ranges["spread"]


def imagine(
    formulas: Sequence[Formula], mixtures: Sequence[Mixture], heads: np.ndarray, reference: Reference
) -> Estimates:
    """Run the selectivity calculation on each formula as the heads expect it to turn out."""
    energies, volumes, made = heads.T
    gammas = [
        imagined_gamma(formula, mixture.energy + energy, volume, reference)
        for formula, mixture, energy, volume in zip(formulas, mixtures, energies, volumes, strict=True)
    ]
    return Estimates(energies, np.minimum(gammas, MAX_GAMMA), made)


def probability(estimates: Estimates, calibration: np.ndarray, quick: np.ndarray | float = 0.0) -> np.ndarray:
    """That a material is stable and selective, or else one of those that have been made all the same."""
    (stable, selective, made), penalty = calibration[:6].reshape(3, 2), calibration[6]
    plausible = expit(stable[0] + stable[1] * estimates.energy - penalty * quick)
    plausible *= expit(selective[0] + selective[1] * estimates.gamma)
    return plausible + (1 - plausible) * expit(made[0] + made[1] * estimates.made)
