"""Predictors by name."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name

from ..errors import KilnflowError
from ..plugins import load_plugin
from ..reference.sources import BUNDLED
from ..settings import load_settings
from .checkpoints import Ensemble
from .predictor import Predictor, check_model_name
from .trained import read_manifest

PUBLISHED = {
    "synthnn": "kilnflow.core.predictors.synthnn:SynthNN",
    "pu_cgnf": "kilnflow.core.predictors.pu_cgnf:PUCGNF",
    "pu_cgcnn": "kilnflow.core.predictors.cgcnn:PUCGCNN",
    "syncotrain": "kilnflow.core.predictors.syncotrain:SynCoTrain",
    "tsdnn": "kilnflow.core.predictors.cgcnn:TSDNN",
}
PREDICTORS = PUBLISHED | {"llm": "kilnflow.core.predictors.llm:LLM", "kiln": "kilnflow.core.kiln.model:Kiln"}
TRAINED = {  # by the kind in a folder's manifest
    "pu": "kilnflow.core.predictors.pu_cgnf:RetrainedEnsemble",
    "kin": "kilnflow.core.predictors.kin:Kin",
    "llm": PREDICTORS["llm"],
    "kiln": PREDICTORS["kiln"],
}
DEFAULT_MODELS = ("synthnn", "syncotrain", "tsdnn")  # 2 MB in all; the other two published ones are 1.2 GB

_MEMBERS = ("name", "needs_structure", "needs_gpu", "provenance", "fetch", "outside_domain", "predict")


def default_models(reference: str) -> list[str]:
    """Those of a flow. A bundled run downloads nothing, so it has only the model that ships in the package."""
    return ["kiln"] if reference == BUNDLED else [*DEFAULT_MODELS, "kiln"]


def load_predictors(names: str | Iterable[str]) -> list[Predictor]:
    """Each named model once. ``all`` stands for those of `PUBLISHED` that are not named beside it."""
    names = [names] if isinstance(names, str) else list(names)
    chosen: dict[str, Predictor] = {}
    for predictor in (load_predictor(name) for name in names if name.lower() != "all"):
        first = chosen.setdefault(predictor.name, predictor)
        if first is not predictor and first.provenance() != predictor.provenance():
            raise KilnflowError(f"Two of the models would fill the column score_{predictor.name}. Drop one.")
    if any(name.lower() == "all" for name in names):
        chosen = {name: load_predictor(name) for name in PUBLISHED} | chosen
    return list(chosen.values())


def locate_predictor(name: str | Path) -> str:
    """A name as a worker in another folder must have it. A built-in model comes before a folder of its name."""
    name, folder = str(name), Path(name).expanduser()
    is_built_in = name.lower().replace("-", "_") in [*PREDICTORS, "all"]
    return str(folder.absolute()) if "/" in name or (folder.is_dir() and not is_built_in) else name


def load_predictor(name: str) -> Predictor:
    """One of `PREDICTORS`, its first bags as in ``pu_cgcnn@10``, a trained folder, or ``package.module:Class``."""
    if (folder := Path(locate_predictor(name))).is_absolute():
        manifest = read_manifest(folder)
        return _trained(manifest.kind, folder, (manifest.name, manifest.digest))
    settings = load_settings()
    return _named(name, (settings.llm_base, settings.llm_adapter))


@lru_cache(maxsize=8)
def _trained(kind: str, folder: Path, _version: object) -> Predictor:
    return resolve_name(TRAINED[kind])(folder)


@lru_cache(maxsize=32)
def _named(name: str, _settings: object) -> Predictor:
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
