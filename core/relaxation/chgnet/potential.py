"""CHGNet as a `Potential`: compiled kernels on a CPU, batches in PyTorch on a GPU."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from monty.json import MSONable

from ...crystal import Crystal
from ...device import resolve_device
from ...errors import KilnflowError
from ...formula import ATOMIC_NUMBERS, Formula
from ..potential import Evaluation
from .checkpoints import CHECKPOINTS, load_state

if TYPE_CHECKING:
    from .batched import BatchedNetwork
    from .single import SingleNetwork

HEAVIEST_ELEMENT = 94
NOT_IN_TRAINING_DATA = {"Po", "At", "Rn", "Fr", "Ra"}
GPU_BYTES_PER_ATOM = 3e6  # with room for dense cells; a batch that still does not fit is halved
GPU_MAX_BATCH_ATOMS = 32768

_loading = threading.Lock()


@dataclass
class CHGNet(MSONable):
    """The weights are named, so that a new default in the chgnet package cannot change results."""

    weights: str = "0.3.0"
    cpu_only: bool = False

    def __post_init__(self) -> None:
        if self.weights not in CHECKPOINTS:
            raise KilnflowError(f'CHGNet weights "{self.weights}" are not supported; use {" or ".join(CHECKPOINTS)}.')

    @property
    def energy_scale(self) -> str:
        return "MP2020"

    @cached_property
    def device(self) -> str:
        return "cpu" if self.cpu_only else resolve_device()

    @property
    def batch_atoms(self) -> int:
        if self.device == "cpu":
            return 0
        import torch

        free_bytes, _ = torch.cuda.mem_get_info(self.device)
        return min(GPU_MAX_BATCH_ATOMS, 1 + int(free_bytes / GPU_BYTES_PER_ATOM))

    def fetch(self) -> None:
        load_state(self.weights)

    def outside_domain(self, formula: Formula) -> str | None:
        unknown = [e for e in formula.elements if e in NOT_IN_TRAINING_DATA or ATOMIC_NUMBERS[e] > HEAVIEST_ELEMENT]
        return f"CHGNet was not trained on {', '.join(unknown)}." if unknown else None

    def evaluate(self, crystals: Sequence[Crystal]) -> list[Evaluation]:
        if self.device != "cpu":
            return _batched_network(self.weights, self.device).evaluate(crystals)
        with _loading:
            network = _single_network(self.weights)
        return [network.evaluate(crystal) for crystal in crystals]


@cache
def _single_network(version: str) -> "SingleNetwork":
    from .single import SingleNetwork

    return SingleNetwork(version)


@cache
def _batched_network(version: str, device: str) -> "BatchedNetwork":
    from .batched import BatchedNetwork

    return BatchedNetwork(version, device)
