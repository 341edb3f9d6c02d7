"""Predictors by name."""

from collections.abc import Iterable
from functools import cache

from ..errors import KilnflowError
from ..plugins import load_plugin
from ..reference.sources import BUNDLED
from .checkpoints import Ensemble
from .predictor import Predictor, check_model_name

PREDICTORS = {
    "synthnn": "kilnflow.core.predictors.synthnn:SynthNN",
    "pu_cgnf": "kilnflow.core.predictors.pu_cgnf:PUCGNF",
    "pu_cgcnn": "kilnflow.core.predictors.cgcnn:PUCGCNN",
    "syncotrain": "kilnflow.core.predictors.syncotrain:SynCoTrain",
    "tsdnn": "kilnflow.core.predictors.cgcnn:TSDNN",
}
DEFAULT_MODELS = ("synthnn", "syncotrain", "tsdnn")  # 2 MB in all; the other two are 1.2 GB

_MEMBERS = ("name", "needs_structure", "needs_gpu", "provenance", "fetch", "outside_domain", "predict")


def default_models(reference: str) -> list[str]:
    """A bundled run downloads nothing, so it has only the models that ship in the package."""
    return [] if reference == BUNDLED else list(DEFAULT_MODELS)


def load_predictors(names: str | Iterable[str]) -> list[Predictor]:
    """Each named model once. ``all`` stands for those of `PREDICTORS` that are not named beside it."""
    names = [names] if isinstance(names, str) else list(names)
    chosen: dict[str, Predictor] = {}
    for predictor in (load_predictor(name) for name in names if name.lower() != "all"):
        if chosen.setdefault(predictor.name, predictor).provenance() != predictor.provenance():
            raise KilnflowError(f"Two of the models would fill the column score_{predictor.name}. Drop one.")
    if any(name.lower() == "all" for name in names):
        chosen = {name: load_predictor(name) for name in PREDICTORS} | chosen
    return list(chosen.values())


@cache
def load_predictor(name: str) -> Predictor:
    """One of `PREDICTORS`, the first bags of one as ``pu_cgcnn@10``, or a user's class as ``package.module:Class``."""
    model, limited, bags = name.partition("@")
    predictor = load_plugin("model", model, PREDICTORS)
    if missing := [member for member in _MEMBERS if not hasattr(predictor, member)]:
        raise KilnflowError(f'The model "{name}" is not a predictor: it lacks {", ".join(missing)}.')
    check_model_name(predictor.name, name)
    if limited:
        if not isinstance(predictor, Ensemble) or not bags.isdecimal():
            raise KilnflowError(f'"{name}": @ takes a number of bags, as in pu_cgcnn@10 or pu_cgnf@10.')
        predictor.keep_bags(int(bags))
    return predictor
