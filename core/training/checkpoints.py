"""Stepping an optimizer so that a killed job resumes to the very weights that an unbroken one reaches."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..files import atomic_path
from ..parallel import available_cores
from ..progress import track

if TYPE_CHECKING:
    from torch.optim import Optimizer

CHECKPOINT_SECONDS = 120.0


def resumable_steps(count: int, optimizer: "Optimizer", checkpoint: Path, description: str) -> Iterator[int]:
    """The numbers of the steps that remain. Each must draw its randomness from its number alone."""
    import torch

    torch.set_num_threads(available_cores())
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    done = 0
    if checkpoint.exists():
        done, values, state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        optimizer.load_state_dict(state)
        for parameter, value in zip(parameters, values, strict=True):
            parameter.detach().copy_(value)
    last_save = time.monotonic()
    for step in track(range(done, count), description):
        yield step
        if time.monotonic() - last_save >= CHECKPOINT_SECONDS or step + 1 == count:
            with atomic_path(checkpoint) as partial, partial.open("wb") as stream:
                torch.save((step + 1, [parameter.detach() for parameter in parameters], optimizer.state_dict()), stream)
            last_save = time.monotonic()
