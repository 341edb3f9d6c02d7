"""The materials of a campaign as columns, from which the statistics and the figures are made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..predictors.predictor import estimates_verdict
from ..thermo.selectivity import Criteria

Rows = Sequence[dict[str, Any]]

THRESHOLD = 0.5  # a model calls a material synthesizable above this score
PUBLISHED_MODELS = {  # in the order of the paper's Table S2
    "synthnn": "SynthNN",
    "pu_cgnf": "PU-CGNF",
    "pu_cgcnn": "PU-CGCNN",
    "syncotrain": "SynCoTrain",
    "tsdnn": "TSDNN",
}


@dataclass
class Campaign:
    """The materials that have an E_hull. Energies are in eV/atom, and a missing value is NaN."""

    formulas: list[str]
    systems: np.ndarray
    energy_above_hull: np.ndarray
    gamma_opt: np.ndarray
    plausible: np.ndarray
    scores: dict[str, np.ndarray]
    criteria: Criteria

    @classmethod
    def from_materials(cls, materials: Rows) -> "Campaign":
        """From documents of ``materials``. The bounds are those under which most of them were judged."""
        judged = [material for material in materials if material["energy_above_hull"] is not None]

        def column(field: str) -> np.ndarray:
            return np.array([material.get(field) for material in judged], dtype=float)

        scores = {model: column(f"score_{model}") for model in models_of(judged)}
        criteria = criteria_counts(materials).most_common(1)
        return cls(
            [material["formula"] for material in judged],
            np.array([material["chemsys"] for material in judged], dtype=str),
            column("energy_above_hull"),
            column("gamma_opt"),
            np.array([material["verdict"] == "plausible" for material in judged], dtype=bool),
            {model: values for model, values in scores.items() if not np.isnan(values).all()},
            Criteria(**dict(criteria[0][0])) if criteria else Criteria(),
        )

    @property
    def within_hull_bound(self) -> np.ndarray:
        return self.energy_above_hull < self.criteria.max_energy_above_hull

    @property
    def within_both_bounds(self) -> np.ndarray:
        return self.within_hull_bound & (self.gamma_opt < self.criteria.max_gamma)

    @property
    def main_models(self) -> list[str]:
        """As in the paper, TSDNN, which accepts nearly everything, is set apart where two others remain."""
        others = [model for model in self.scores if model != "tsdnn"]
        return others if len(others) > 1 else list(self.scores)

    def energies(self, quantity: str) -> np.ndarray:
        """E_hull, or Γ_opt. As in the paper, the second counts only within the bound on the first."""
        if quantity == "gamma_opt":
            return np.where(self.within_hull_bound, self.gamma_opt, np.nan)
        return self.energy_above_hull

    def votes(self) -> np.ndarray:
        """How many of the main models call each material synthesizable; NaN unless all have scored it."""
        scores = np.array([self.scores[model] for model in self.main_models])
        return np.where(np.isnan(scores).any(axis=0), np.nan, (scores > THRESHOLD).sum(axis=0))


def models_of(materials: Rows) -> list[str]:
    """The models that have a column: the published ones, then the user's. None is one that estimates the verdict."""
    fields = set().union(*materials)
    found = {field.removeprefix("score_") for field in fields if field.startswith("score_")}
    found = {model for model in found if not estimates_verdict(model)}
    return [model for model in PUBLISHED_MODELS if model in found] + sorted(found - PUBLISHED_MODELS.keys())


def criteria_counts(materials: Rows) -> Counter[tuple]:
    return Counter(tuple(sorted(material["provenance"]["criteria"].items())) for material in materials)
