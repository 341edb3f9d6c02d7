"""Makers whose fields are Makers. The same flows run on a laptop and on a cluster."""

from .assessment import AssessmentMaker
from .screening import ScreeningMaker

__all__ = ["AssessmentMaker", "ScreeningMaker"]
