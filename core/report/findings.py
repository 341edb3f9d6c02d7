"""All that the figures and the tables are made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..thermo.explain import Explanation
from .assessment import select
from .campaign import PUBLISHED_MODELS, Campaign, Rows

PUBLISHED_SCORES = "the paper's published scores, not recomputed"  # in place of a score's weights


@dataclass
class Findings:
    campaign: Campaign
    assessment: Rows
    recipes: Rows = ()  # documents of ``calibration``
    examples: Sequence[Explanation] = ()  # the interfaces of two of the recipes

    def title(self, model: str) -> str:
        """A model's name for people. It says so if the scores are copied, or how many bags they average."""
        used = select(self.assessment, "weights", model)
        remarks = [f"{row['bags']} bags" for row in used if isinstance(row["bags"], int) and row["bags"] > 1]
        remarks += ["published scores" for row in used if row["weights"] == PUBLISHED_SCORES]
        return PUBLISHED_MODELS.get(model, model) + (f" ({', '.join(remarks)})" if remarks else "")
