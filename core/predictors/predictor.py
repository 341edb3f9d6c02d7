"""What a synthesizability model must offer."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..crystal import Crystal
from ..errors import KilnflowError
from ..formula import Formula
from ..reference import load_reference
from .domains import not_a_crystal


class Predictor(Protocol):
    """It is built with no arguments, and should not load its weights until `predict`."""

    name: str  # its column is score_<name>
    needs_structure: bool
    needs_gpu: bool  # whether its jobs belong on the GPU partition

    def provenance(self) -> dict[str, Any]:
        """What identifies its weights. Stored scores are reused only while this stays the same."""

    def fetch(self) -> None:
        """Download whatever `predict` needs. This is called before any job runs."""

    def outside_domain(self, formula: Formula) -> str | None:
        """Why its score would mean nothing for this composition, or None."""

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        """Scores in [0, 1]. ``structures`` is empty unless it `needs_structure`."""


def check_model_name(model: str, where: str) -> None:
    """Refuse a name that could not be part of a column's or a database field's."""
    if not re.fullmatch(r"\w+", model, re.ASCII):
        raise KilnflowError(f'{where}: a model\'s name has only letters, digits and _, which "{model}" does not.')


def estimates_verdict(model: str) -> bool:
    """Whether a model was trained on the thermodynamic verdict, and so is no evidence beside it."""
    return model.partition("_")[0] == "kiln"


def with_reference(predictors: Iterable[Predictor], source: str | Path) -> list[Predictor]:
    """Hand a reference to each model that has a method ``against``. If none has, it is not even loaded."""
    return [p.against(load_reference(source)) if hasattr(p, "against") else p for p in predictors]


def predict(
    predictor: Predictor, formulas: Sequence[Formula | None], structures: Sequence[Crystal | None]
) -> list[float | str]:
    """For each input its score, or the reason for none. There is never a default score."""
    reasons = [predictor.outside_domain(formula) if formula else "It has no readable formula." for formula in formulas]
    crystals = []
    if predictor.needs_structure:
        reasons = [
            reason or (not_a_crystal(crystal) if crystal else f"{predictor.name} needs an ordered structure.")
            for crystal, reason in zip(structures, reasons, strict=True)
        ]
        crystals = [crystal for crystal, reason in zip(structures, reasons, strict=True) if crystal and not reason]
    accepted = [formula for formula, reason in zip(formulas, reasons, strict=True) if formula and not reason]
    scores = iter(_checked(predictor.name, predictor.predict(accepted, crystals), len(accepted)) if accepted else [])
    return [reason or next(scores) for reason in reasons]


def _checked(model: str, output: Any, count: int) -> list[float | str]:
    scores = np.asarray(output, dtype=float)
    if scores.shape != (count,):
        raise KilnflowError(f"The model {model} gave an array of shape {scores.shape} for {count} inputs.")
    if (outside := scores[(scores < 0) | (scores > 1)]).size:
        raise KilnflowError(f"The model {model} gave a score of {outside[0]:g}, but scores lie between 0 and 1.")
    return [f"{model} gave no number." if math.isnan(score) else score for score in scores.tolist()]
