"""Makers whose fields are Makers. The same flows run on a laptop and on a cluster."""

from .assessment import AssessmentMaker
from .calibration import CalibrationMaker
from .screening import ScreeningMaker
from .training import KilnTrainingMaker, TrainingMaker

__all__ = ["AssessmentMaker", "CalibrationMaker", "KilnTrainingMaker", "ScreeningMaker", "TrainingMaker"]
