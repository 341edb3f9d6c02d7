"""Where Kilnflow keeps things and what it runs on. Whatever changes a number is a Maker field instead."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import yaml
from pydantic import Field, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from .errors import KilnflowError

SETTINGS_VARIABLE = "KILNFLOW_SETTINGS"
SETTINGS_FILE = "kilnflow.yaml"

Device = Literal["auto", "cpu", "cuda"]


class Settings(BaseSettings):
    """The keys of ``kilnflow.yaml``. A ``KILNFLOW_<KEY>`` variable overrides each."""

    model_config = SettingsConfigDict(env_prefix="KILNFLOW_", env_ignore_empty=True, extra="forbid")

    store: str = Field("kilnflow.db", description="a SQLite file or a MongoDB URI", repr=False)
    reference: str = Field("paper", description="the default of --reference")
    cache: Path = Field(Path("~/.cache/kilnflow"), description="folder for downloads and parsed data")
    mirror: str = Field("https://raw.githubusercontent.com", description="a URL or folder to download from")
    mp_api: str = "https://api.materialsproject.org"
    mp_bucket: str = "https://materialsproject-build.s3.amazonaws.com"
    figshare: str = "https://ndownloader.figshare.com/files"
    chemeleon_checkpoints: str | None = Field(None, description="a folder that has them, in place of a download")
    llm_base: str | None = Field(None, description="of the model llm: a preset, a name on the hub, or a folder")
    llm_adapter: str | None = Field(None, description="its LoRA adapter: a name on the hub, or a folder")
    device: Device = "auto"
    cores: PositiveInt | None = Field(None, description="default: all that this process was given")
    gpu: bool = Field(True, description="false sends every job to the CPU partition")
    systems_per_gpu_job: PositiveInt = Field(12, description="how many systems share one relaxation job")

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def settings_path() -> Path:
    """The file that ``KILNFLOW_SETTINGS`` names, or else ``kilnflow.yaml`` in the working folder."""
    return Path(os.environ.get(SETTINGS_VARIABLE) or SETTINGS_FILE).absolute()


@contextmanager
def settings_from(path: Path | None) -> Iterator[None]:
    """Within the block, all threads read their settings from ``path``, if one is given."""
    before = os.environ.get(SETTINGS_VARIABLE, "")
    os.environ[SETTINGS_VARIABLE] = str(path or before)
    try:
        yield
    finally:
        os.environ[SETTINGS_VARIABLE] = before


def load_settings() -> Settings:
    """Read the settings. Errors never quote a value, since the store's address may hold a password."""
    path = settings_path()
    if os.environ.get(SETTINGS_VARIABLE) and not path.is_file():
        raise KilnflowError(f"The settings file {path} does not exist.")
    try:
        values = (yaml.safe_load(path.read_bytes()) if path.is_file() else None) or {}
        settings = Settings(**values)
    except (yaml.YAMLError, TypeError):
        raise KilnflowError(f"{path} is not a YAML file of 'key: value' lines.") from None
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg']}" for problem in error.errors())
        raise KilnflowError(
            f"Bad setting in {path.name} or a KILNFLOW_ variable ({problems}). "
            f"The keys are {', '.join(Settings.model_fields)}."
        ) from None
    # Workers run in launch folders, so relative paths count from the file and not from there.
    settings.cache = path.parent / settings.cache.expanduser()
    for key in ("store", "mirror", "chemeleon_checkpoints"):
        if getattr(settings, key) and "://" not in getattr(settings, key):
            setattr(settings, key, str(path.parent / Path(getattr(settings, key)).expanduser()))
    for key in ("llm_base", "llm_adapter"):
        if getattr(settings, key) and (folder := path.parent / Path(getattr(settings, key)).expanduser()).is_dir():
            setattr(settings, key, str(folder))
    return settings
