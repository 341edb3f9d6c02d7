"""The folders that `kilnflow train` writes, as predictors."""

import hashlib
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from ..documents import Document
from ..errors import KilnflowError
from ..formula import ATOMIC_NUMBERS, Formula
from ..hashing import content_key
from .domains import untrained_element

MANIFEST = "model.json"

Kind = Literal["pu", "kin", "llm", "kiln"]


class Manifest(Document):
    """What a trained model's folder says about itself."""

    schema_version: Literal[1] = 1
    kind: Kind
    name: str = Field(description="its column is score_<name>")
    key: str = Field(description="a hash of the settings and the data")
    digest: str = Field(description="a hash of the folder's other files")
    settings: dict[str, Any]
    elements: list[str] = Field(description="those that it was trained on")
    metrics: dict[str, Any]


def read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError:
        raise KilnflowError(f"{folder} is not a trained model: it has no {MANIFEST}.") from None
    except ValidationError as error:
        problem = error.errors()[0]
        raise KilnflowError(
            f"{folder / MANIFEST} is damaged or from a later release ({problem['loc']}: {problem['msg']})."
        ) from None


def folder_digest(folder: Path) -> str:
    """A hash of the content of a folder's files, its manifest aside."""
    hashes = []
    for path in sorted(folder.rglob("[!.]*")):
        if path.is_file() and path.name != MANIFEST:
            with path.open("rb") as stream:
                hashes.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return content_key(hashes)[:12]


class TrainedModel:
    """A predictor of composition but for `predict`."""

    needs_structure = False
    needs_gpu = False

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        self.name = self.manifest.name
        self._unseen = frozenset(ATOMIC_NUMBERS.keys() - self.manifest.elements)

    def provenance(self) -> dict[str, Any]:
        manifest = self.manifest
        return {"weights": f"{manifest.kind}@{manifest.digest}", "bags": manifest.settings.get("bags", 1)}

    def fetch(self) -> None:
        pass

    def outside_domain(self, formula: Formula) -> str | None:
        return untrained_element(self.name, formula, self._unseen)
