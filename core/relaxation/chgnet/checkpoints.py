"""The checkpoints in the chgnet package that were trained on MP2020-corrected energies."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import KilnflowError
from ...files import cached_arrays


class Checkpoint(NamedTuple):
    file: str
    sha256: str
    atom_cutoff: float  # Å
    envelope_power: int


CHECKPOINTS = {
    "0.3.0": Checkpoint(
        "chgnet_0.3.0_e29f68s314m37.pth.tar", "d14ab7c0f093efe64b60a7bcd540bca10e74fb7f46c86108a079af60524659d1", 6.0, 8
    ),
    "0.2.0": Checkpoint(
        "chgnet_0.2.0_e30f77s348m32.pth.tar", "ef624f78b6db9d315b4ef256f1bb3207449924191b91720dc17d3f60c5df980e", 5.0, 5
    ),
}


@cache
def load_state(version: str) -> dict[str, np.ndarray]:
    """Kept in the cache as plain arrays, which spares CPU runs the two seconds that torch takes to import."""
    return cached_arrays(f"chgnet-{CHECKPOINTS[version].sha256[:16]}", lambda: _read(version))


def _read(version: str) -> dict[str, np.ndarray]:
    import torch

    checkpoint, package = CHECKPOINTS[version], find_spec("chgnet")
    path = (
        Path(package.origin).parent / "pretrained" / version / checkpoint.file if package and package.origin else None
    )
    if path is None or not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != checkpoint.sha256:
        raise KilnflowError(f"The chgnet package, with its {version} weights, is missing or damaged. Reinstall it.")
    state = torch.load(path, map_location="cpu", weights_only=True)["model"]["state_dict"]
    return {name: tensor.numpy() for name, tensor in state.items()}
