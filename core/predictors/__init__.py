"""Machine-learned synthesizability scores."""

from .predictor import Predictor, predict
from .registry import default_models, load_predictor

__all__ = ["Predictor", "default_models", "load_predictor", "predict"]
