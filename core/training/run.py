"""What every training recipe shares. A run works beside its output folder, which appears only when it is whole."""

import shutil
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from monty.json import MSONable

from ..errors import KilnflowError
from ..hashing import content_key
from ..predictors.predictor import check_model_name, estimates_verdict
from ..predictors.registry import PUBLISHED
from ..predictors.trained import MANIFEST, Kind, Manifest, folder_digest, read_manifest

Metrics = dict[str, Any]


class Outcome(NamedTuple):
    metrics: Metrics
    elements: Collection[str]  # of the training examples


@dataclass
class Run:
    output: Path
    key: str
    report: Callable[[str, Metrics], None] = lambda step, metrics: None

    @property
    def scratch(self) -> Path:
        """Where checkpoints lie until the run has finished."""
        return self.output.with_name(f"{self.output.name}.unfinished-{self.key[:8]}")

    @property
    def model(self) -> Path:
        """The folder that will become the output."""
        return self.scratch / "model"

    def finished(self) -> Manifest | None:
        """The manifest, if this run is complete. An output that holds anything else is refused."""
        if (self.output / MANIFEST).exists() and (manifest := read_manifest(self.output)).key == self.key:
            return manifest
        if self.output.exists() and (self.output.is_file() or any(self.output.iterdir())):
            raise KilnflowError(f"{self.output} holds other files or another model. Choose a new folder.")
        return None


@dataclass
class Recipe(MSONable):
    """The settings of a kind of model, and how it is trained."""

    kind: ClassVar[Kind]
    name: str = "model"
    seed: int = 0

    def __post_init__(self) -> None:
        check_model_name(self.name, "--name")
        if self.name.lower().replace("_", "") in {name.replace("_", "") for name in PUBLISHED}:
            raise KilnflowError(f"{self.name} is a published model. A retrained one needs a name of its own.")
        if estimates_verdict(self.name) != (self.kind == "kiln"):
            raise KilnflowError("The names kiln and kiln_... are kept for models of the verdict, which need one.")
        for setting, value in asdict(self).items():
            if isinstance(value, int | float) and not 0 <= value < 2**32:
                raise KilnflowError(f"{setting} cannot be {value}.")

    @property
    def parts(self) -> int:
        """How many independent jobs for a GPU come before `conclude`."""
        return 0

    def fetch(self) -> None:
        """Download ahead what `data_digest` does not."""

    def data_digest(self) -> str:
        """Check all that the jobs will read, and return a hash of it."""
        raise NotImplementedError

    def train_part(self, part: int, run: Run) -> None:
        """It must pick up where a killed call left off, and do nothing after a finished one."""
        raise NotImplementedError

    def conclude(self, run: Run) -> Outcome:
        """Complete ``run.model``."""
        raise NotImplementedError

    def key(self) -> str:
        return content_key(self.kind, asdict(self), self.data_digest())

    def require_positive(self, *settings: str) -> None:
        if zeros := [setting for setting in settings if getattr(self, setting) == 0]:
            raise KilnflowError(f"{zeros[0]} must be above 0.")

    def publish(self, run: Run) -> Manifest:
        """Conclude a run, and move its model into place in one step."""
        if (manifest := run.finished()) is None:
            run.model.mkdir(parents=True, exist_ok=True)
            metrics, elements = self.conclude(run)
            manifest = Manifest(
                kind=self.kind,
                name=self.name,
                key=run.key,
                digest=folder_digest(run.model),
                settings=asdict(self),
                elements=sorted(elements),
                metrics=metrics,
            )
            (run.model / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n")
            run.model.rename(run.output)
        shutil.rmtree(run.scratch, ignore_errors=True)
        return manifest
