"""`kiln` as a predictor."""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..crystal import Crystal
from ..errors import KilnflowError
from ..formula import Formula
from ..predictors.trained import TrainedModel
from ..reference import Reference, load_reference
from ..settings import load_settings
from .domain import is_kiln_system, known_ternary_systems
from .estimator import Estimator, imagine, probability
from .features import describe

SHIPPED = Path(__file__).parent / "shipped"
WEIGHTS_FILE = "weights.npz"
MIN_COVERAGE = 0.5  # of the ternary oxide systems of its training reference; its features lean on analogues


class Kiln(TrainedModel):
    def __init__(self, folder: Path = SHIPPED) -> None:
        super().__init__(folder)
        self._reference: Reference | None = None

    def against(self, reference: Reference) -> "Kiln":
        """This model on a reference other than the one in the settings."""
        bound = copy(self)
        bound._reference = reference
        return bound

    @property
    def reference(self) -> Reference:
        return self._reference or load_reference(load_settings().reference)

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"reference_digest": self.reference.digest}

    def outside_domain(self, formula: Formula) -> str | None:
        if not is_kiln_system(formula.elements):
            return f"{self.name} is for oxides of two or three cations, or oxyhalides of one, with no H, C, N or F."
        reference = self.reference
        try:
            reference.check_elements(formula.elements)
        except KilnflowError as error:
            return str(error)
        if not reference.flags_experimental:
            return f"{self.name} needs a reference that says which phases are experimental."
        if len(known_ternary_systems(reference)) < MIN_COVERAGE * self.manifest.metrics["reference_systems"]:
            return f"{self.name} needs a reference that covers most ternary oxide systems."
        return super().outside_domain(formula)

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        reference, estimator = self.reference, _estimator(self.folder, self.manifest.digest)
        features, mixtures = describe(formulas, reference)
        return probability(
            imagine(formulas, mixtures, estimator.heads(features), reference), estimator.arrays["calibration"]
        )


@lru_cache(maxsize=4)
def _estimator(folder: Path, _digest: str) -> Estimator:
    with np.load(folder / WEIGHTS_FILE) as arrays:
        return Estimator(arrays)
