"""Published PyTorch checkpoints as plain arrays. No code in a checkpoint is ever run."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..downloads import PinnedFile
from ..errors import KilnflowError
from ..files import cached_arrays
from ..progress import track

if TYPE_CHECKING:
    from .backends import Backend

Weights = dict[str, Any]  # numpy arrays, or a backend's

_LAYOUT_VERSION = 1  # raise it when a checkpoint would be arranged differently
_NEGLIGIBLE = 1e-20  # products of smaller weights are denormal, which a CPU handles slowly


def read_state_dict(path: Path) -> Weights:
    """The tensors of a training checkpoint, in float64. Some also hold a NumPy scalar, under its NumPy 1 name."""
    scalar = np.float64(0).__reduce__()[0]
    checkpoint = _load(path, [(scalar, "numpy.core.multiarray.scalar"), scalar, np.dtype, np.dtypes.Float64DType])
    return {name: tensor.double().numpy() for name, tensor in checkpoint["state_dict"].items()}


def read_module(path: Path, pickled_names: Sequence[str]) -> Weights:
    """The tensors of a pickled module, with an empty class standing for each class or function that it names."""

    def tensors(module: Any, prefix: str) -> Iterator[tuple[str, np.ndarray]]:
        for name, tensor in (module._parameters | module._buffers).items():
            if tensor is not None:
                yield prefix + name, tensor.detach().double().numpy()
        for name, child in module._modules.items():
            yield from tensors(child, f"{prefix}{name}.")

    return dict(tensors(_load(path, [(type("Placeholder", (), {}), name) for name in pickled_names]), ""))


def _load(path: Path, allowed: list[Any]) -> Any:
    import torch

    try:
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise KilnflowError(f"{path} is damaged, or holds more than weights. Delete it and try again.") from error


def arranged_weights(file: PinnedFile, arrange: Callable[[Path], Weights]) -> Weights:
    """``arrange`` of a downloaded file, in float32. It is cached, so that later runs on a CPU need no PyTorch."""

    def compute() -> Weights:
        return {
            name: np.ascontiguousarray(np.where(np.abs(array) < _NEGLIGIBLE, 0, array), dtype=np.float32)
            for name, array in arrange(file.fetch()).items()
        }

    return cached_arrays(f"weights-{_LAYOUT_VERSION}-{file.git_blob}", compute)


def pinned_bags(model: str, repository: str, commit: str, folder: str) -> list[PinnedFile]:
    """An ensemble's files. Line n of ``pins/<model>.txt`` is the git blob id of bag n."""
    blobs = (Path(__file__).parent / "pins" / f"{model}.txt").read_text().split()
    return [
        PinnedFile(repository, commit, f"{folder}/checkpoint_bag_{number}.pth.tar", blob)
        for number, blob in enumerate(blobs, start=1)
    ]


def weights_provenance(file: PinnedFile, bags: int = 1) -> dict[str, Any]:
    return {"weights": f"{file.repository}@{file.commit[:12]}", "bags": bags}


class Ensemble:
    """A published model whose score is the mean over its ``files``, each of which holds one network, or bag."""

    name: str
    files: Sequence[PinnedFile]
    needs_gpu = False

    def __init__(self) -> None:
        self._loaded: dict[Backend, list[Weights]] = {}

    def arrange(self, checkpoint: Path) -> Weights:
        """One bag's weights, as its network takes them."""
        raise NotImplementedError

    def keep_bags(self, count: int) -> None:
        if not 1 <= count <= len(self.files):
            raise KilnflowError(f"{self.name}@{count}: the number of bags must be from 1 to {len(self.files)}.")
        self.files = self.files[:count]

    def provenance(self) -> dict[str, Any]:
        return weights_provenance(self.files[0], len(self.files))

    def fetch(self) -> None:
        for _ in self._read_bags():
            pass

    def bags(self, backend: "Backend") -> list[Weights]:
        """Each bag's weights on the backend's device. They are loaded once."""
        if backend not in self._loaded:
            self._loaded[backend] = [
                {name: backend.adopt(array) for name, array in bag.items()} for bag in self._read_bags()
            ]
        return self._loaded[backend]

    def _read_bags(self) -> Iterator[Weights]:
        for done, file in enumerate(track(self.files, f"{self.name} weights")):
            try:
                yield arranged_weights(file, self.arrange)
            except KilnflowError as error:
                fewer = f" To average only the first {done}, name the model {self.name}@{done}." if done else ""
                raise KilnflowError(f"{self.name} lacks bag {done + 1} of {len(self.files)}. {error}{fewer}") from error


def dense(x: Any, weights: Weights, layer: str) -> Any:
    """A linear layer whose matrix is stored input × output."""
    return x @ weights[f"{layer}.weight"] + weights[f"{layer}.bias"]
