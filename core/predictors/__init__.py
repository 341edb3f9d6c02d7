"""Machine-learned synthesizability scores."""

from .predictor import Predictor, predict, with_reference
from .registry import DEFAULT_MODELS, default_models, load_predictor, load_predictors

__all__ = [
    "DEFAULT_MODELS",
    "Predictor",
    "default_models",
    "load_predictor",
    "load_predictors",
    "predict",
    "with_reference",
]
