"""Predictors by name."""

from functools import cache

from ..plugins import load_plugin
from ..reference.sources import BUNDLED
from .predictor import Predictor

PREDICTORS = {"synthnn": "kilnflow.core.predictors.synthnn:SynthNN"}


def default_models(reference: str) -> list[str]:
    """A bundled run downloads nothing, so it has only the models that ship in the package."""
    return [] if reference == BUNDLED else ["synthnn"]


@cache
def load_predictor(name: str) -> Predictor:
    """One of `PREDICTORS`, or a user's class as ``package.module:Class``."""
    return load_plugin("model", name, PREDICTORS)
