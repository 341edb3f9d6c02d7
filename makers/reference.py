"""The first job of a flow: make sure that the workers see the reference that was submitted."""

from dataclasses import dataclass
from typing import TypedDict

from ..core.errors import KilnflowError
from ..core.reference import Reference, load_reference
from .stage import StageMaker, stage_job


class Pin(TypedDict):
    """Names a reference and its content. Jobs carry this in place of the data."""

    source: str
    digest: str


def pin(reference: Reference) -> Pin:
    return Pin(source=reference.source, digest=reference.digest)


def load_pinned(pinned: Pin) -> Reference:
    reference = load_reference(pinned["source"])
    if reference.digest != pinned["digest"]:
        raise KilnflowError(f'Reference "{reference.source}" has changed since this flow was made. Submit it again.')
    return reference


@dataclass
class ReferenceMaker(StageMaker):
    name: str = "reference"

    @stage_job
    def make(self, pinned: Pin) -> Pin:
        return pin(load_pinned(pinned))
