"""The LLM paper's classifier: any chat model, with any LoRA adapter."""

import json
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..crystal import Crystal
from ..device import resolve_device
from ..errors import KilnflowError
from ..formula import Formula
from ..parallel import available_cores
from ..settings import load_settings
from .trained import folder_digest, read_manifest

if TYPE_CHECKING:
    from .language_model import LanguageModel

PRESETS = {
    "qwen3-14b": "unsloth/Qwen3-14B-unsloth-bnb-4bit",
    "deepseek-r1-14b": "unsloth/DeepSeek-R1-Distill-Qwen-14B-unsloth-bnb-4bit",
    "gpt-oss-20b": "unsloth/gpt-oss-20b-unsloth-bnb-4bit",
}
ADAPTER_CONFIG = "adapter_config.json"
_MODEL_FILES = ["*.json", "*.jinja", "*.model", "*.safetensors", "merges.txt"]


def locate_model(name: str) -> str:
    """A preset's name on the Hugging Face hub, a folder's absolute path, or else the name as it is."""
    folder = Path(name).expanduser()
    return str(folder.absolute()) if folder.is_dir() else PRESETS.get(name.lower(), name)


def fetch_model(name: str, download: bool = True) -> Path:
    """The folder of a base model or an adapter. Jobs do not ``download``, so that compute nodes only read."""
    if missing := [package for package in ("transformers", "peft", "bitsandbytes") if not find_spec(package)]:
        raise KilnflowError(f'Language models need {", ".join(missing)}: pip install "kilnflow[llm]".')
    if Path(name := locate_model(name)).is_dir():
        return Path(name)
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=_MODEL_FILES, local_files_only=not download))
    except (OSError, ValueError) as error:
        raise KilnflowError(
            f'"{name}" is no folder, nor one of {", ".join(PRESETS)}, and could not be had from the hub ({error}).'
        ) from error


def model_version(name: str, folder: Path) -> str:
    """The hub keeps each commit in a folder of its name."""
    return folder_digest(folder) if Path(locate_model(name)).is_dir() else f"{locate_model(name)}@{folder.name[:12]}"


class LLM:
    """The settings ``llm_base`` and ``llm_adapter`` say which model, unless `kilnflow train` left it in ``folder``."""

    needs_structure = False
    needs_gpu = True

    def __init__(self, folder: Path | None = None) -> None:
        settings = load_settings()
        self.name, self._base, self._adapter = "llm", settings.llm_base, settings.llm_adapter
        if folder:
            self.name, self._base, self._adapter = read_manifest(folder).name, None, str(folder)
        if not (self._base or self._adapter):
            raise KilnflowError(
                "The model llm needs llm_adapter, llm_base or both in kilnflow.yaml. "
                "Or name the folder that `kilnflow train llm` wrote."
            )

    def provenance(self) -> dict[str, Any]:
        return {"weights": self._version, "bags": 1}

    def fetch(self) -> None:
        self._folders(download=True)

    def outside_domain(self, formula: Formula) -> str | None:
        return None

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        return self.model.scores(formulas)

    @cached_property
    def model(self) -> "LanguageModel":
        base, *adapter = self._folders().values()
        import torch
        from peft import PeftModel

        from .language_model import LanguageModel

        torch.set_num_threads(available_cores())
        model = LanguageModel(base, resolve_device())
        if adapter:
            model.network = PeftModel.from_pretrained(model.network, adapter[0], torch_device=model.device)
        return model

    @cached_property
    def _version(self) -> str:
        return " + ".join(model_version(name, folder) for name, folder in self._folders().items())

    def _folders(self, download: bool = False) -> dict[str, Path]:
        """By name, the base's and then any adapter's. An adapter names its own base."""
        base, adapter = self._base, {}
        if self._adapter:
            adapter = {self._adapter: fetch_model(self._adapter, download)}
            if not (config := adapter[self._adapter] / ADAPTER_CONFIG).is_file():
                raise KilnflowError(f"{self._adapter} is not a LoRA adapter: it has no {ADAPTER_CONFIG}.")
            base = base or json.loads(config.read_text())["base_model_name_or_path"]
        return {str(base): fetch_model(str(base), download)} | adapter
