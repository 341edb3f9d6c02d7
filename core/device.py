"""Choosing between the CPU and a GPU."""

import ctypes
import os
from functools import cache

from .errors import KilnflowError
from .settings import load_settings


def resolve_device() -> str:
    """``cpu``, or ``cuda:0``: the first GPU that the scheduler left visible to this process."""
    wanted = load_settings().device
    if wanted != "cpu" and _has_cuda():
        return "cuda:0"
    if wanted == "cuda":
        raise KilnflowError(
            "The device is set to cuda, but PyTorch sees no GPU here. Check the partition, the GPU request "
            "and the PyTorch build, or set the device to auto."
        )
    return "cpu"


def has_bfloat16(device: str) -> bool:
    """Whether the hardware multiplies 16-bit floats itself. Emulated, they are slower than 32-bit ones."""
    if device == "cpu":
        from llvmlite.binding import get_host_cpu_features

        return bool(get_host_cpu_features().get("avx512bf16"))
    import torch

    return torch.cuda.is_bf16_supported(including_emulation=False)


@cache
def _has_cuda() -> bool:
    try:  # without a driver there is no need to spend two seconds importing torch
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
