"""What a synthesizability model must offer."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from ..crystal import Crystal
from ..formula import Formula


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


def predict(
    predictor: Predictor, formulas: Sequence[Formula | None], structures: Sequence[Crystal | None]
) -> list[float | str]:
    """For each input its score, or the reason for none. There is never a default score."""

    def refusal(formula: Formula | None, structure: Crystal | None) -> str | None:
        if formula is None:
            return "It has no readable formula."
        if predictor.needs_structure and structure is None:
            return f"{predictor.name} needs an ordered structure."
        return predictor.outside_domain(formula)

    reasons = list(map(refusal, formulas, structures))
    accepted = [formula for formula, reason in zip(formulas, reasons, strict=True) if formula and not reason]
    crystals = [crystal for crystal, reason in zip(structures, reasons, strict=True) if crystal and not reason]
    scores = iter(
        predictor.predict(accepted, crystals if predictor.needs_structure else []).tolist() if accepted else []
    )
    return [reason or next(scores) for reason in reasons]
