"""The few operations beyond matrix products that the networks need, in PyTorch and as faster kernels for a CPU.

Each network is written once, against either backend. The PyTorch one runs on any device, and is
the one against which the kernels are tested.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np

from ..device import resolve_device
from ..parallel import Item, Result, thread_map
from . import kernels
from .graphs import Graph
from .kernels import BAND, GAUSSIAN_SPACING, WIDTH

Array = Any  # numpy or torch


class TorchBackend:
    batch_atoms = 16_384

    def __init__(self, device: str) -> None:
        import torch

        self.xp, self.device = torch, device

    def map(self, function: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        return map(function, batches)

    def adopt(self, array: np.ndarray) -> Array:
        return self.xp.as_tensor(array, device=self.device)

    def to_numpy(self, values: Array) -> np.ndarray:
        return values.cpu().numpy()

    def single(self, values: Array) -> Array:
        return values.float()

    def softplus(self, values: Array) -> Array:
        return self.xp.nn.functional.softplus(values)

    def sum_by(self, values: Array, groups: Array, count: int) -> Array:
        """The sum of the rows in each of ``count`` groups. A group's rows are adjacent, and none is empty."""
        return values.new_zeros(count, values.shape[1]).index_add_(0, groups, values)

    def gaussians(self, distances: Array, count: int) -> Any:
        """A CGCNN's edge features, in the form that `gated_sum` takes."""
        steps = self.xp.arange(count, device=self.device)
        return self.xp.exp(-((distances[:, None] / GAUSSIAN_SPACING - steps) ** 2)).float()

    def gated_sum(self, parts: Array, edge_matrix: Array, graph: Graph, gaussians: Any) -> Array:
        """Each atom's CGCNN messages, summed. ``parts`` is what an atom adds as a centre, then as a neighbour."""
        z = parts[graph.centres, : 2 * WIDTH] + parts[graph.neighbours, 2 * WIDTH :] + gaussians @ edge_matrix
        messages = graph.shares[:, None] * z[:, :WIDTH].sigmoid() * self.softplus(z[:, WIDTH:])
        return parts.new_zeros(len(parts), WIDTH).index_add_(0, graph.centres, messages)

    def filtered_sum(self, values: Array, filters: Array, graph: Graph) -> Array:
        """For each atom, its neighbours' values times their edges' filters, summed. Edges count both ways."""
        total = self.xp.zeros_like(values).index_add_(0, graph.centres, values[graph.neighbours] * filters)
        return total.index_add_(0, graph.neighbours, values[graph.centres] * filters)


class KernelBackend:
    """As `TorchBackend`, with a batch small enough for the cache on each core."""

    batch_atoms = 256
    xp = np

    def map(self, function: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
        return thread_map(function, batches)

    def adopt(self, array: np.ndarray) -> Array:
        return array

    def to_numpy(self, values: Array) -> np.ndarray:
        return values

    def single(self, values: Array) -> Array:
        return values.astype(np.float32)

    def softplus(self, values: Array) -> Array:
        out = np.empty(values.shape, np.float32)
        kernels.softplus(values.ravel(), out.ravel())
        return out

    def sum_by(self, values: Array, groups: Array, count: int) -> Array:
        return np.add.reduceat(values, groups.searchsorted(np.arange(count)), dtype=np.float64).astype(np.float32)

    def gaussians(self, distances: Array, count: int) -> Any:
        """Only the band of them around each distance, and where it starts."""
        steps = distances / GAUSSIAN_SPACING
        starts = np.clip(steps.astype(np.int64) + 1 - BAND // 2, 0, count - BAND)
        offsets = (steps - starts).astype(np.float32)[:, None] - np.arange(BAND, dtype=np.float32)
        return starts, np.exp(-np.minimum(offsets * offsets, 40))

    def gated_sum(self, parts: Array, edge_matrix: Array, graph: Graph, gaussians: Any) -> Array:
        out = np.zeros((len(parts), WIDTH), np.float32)
        kernels.gated_sum(parts, edge_matrix, graph.centres, graph.neighbours, graph.shares, *gaussians, out)
        return out

    def filtered_sum(self, values: Array, filters: Array, graph: Graph) -> Array:
        out = np.zeros_like(values)
        kernels.filtered_sum(values, filters, graph.centres, graph.neighbours, out)
        return out


Backend = TorchBackend | KernelBackend


def current_backend() -> Backend:
    """PyTorch where there is a GPU, and the kernels where there is none."""
    return _backend_on(resolve_device())


@cache
def _backend_on(device: str) -> Backend:
    return KernelBackend() if device == "cpu" else TorchBackend(device)
