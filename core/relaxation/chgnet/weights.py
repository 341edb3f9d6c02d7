"""The published checkpoint, rearranged for inference.

A gated layer's first matrix is split by input, so that each part is applied once per atom or per
bond, and only then gathered into the far more numerous pairs and angles. Its core and gate halves
sit side by side. All matrices are input × output.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import KilnflowError
from ...files import cached_arrays

WIDTH = 64
LAYERS = 4
ATOM_CUTOFF, BOND_CUTOFF = 6.0, 3.0  # Å; only pairs under the second form angles and are ever updated
COSINE_SHRINK = 1 - 1e-6  # keeps arccos differentiable at 180°

_CHECKPOINT = "pretrained/0.3.0/chgnet_0.3.0_e29f68s314m37.pth.tar"
_CHECKPOINT_SHA256 = "d14ab7c0f093efe64b60a7bcd540bca10e74fb7f46c86108a079af60524659d1"

Array = Any  # numpy or torch


class Gate(NamedTuple):
    """What follows a gated layer's first matrix. Layers that update angles have no hidden matrix."""

    hidden: Array  # (2, 64, 64)
    hidden_bias: Array  # (128,), like the layer norms' gain and shift
    gain: Array
    shift: Array


class GatedLayer(NamedTuple):
    """``inputs`` are for centre, bond and neighbour, or for first bond, second bond, angle and centre."""

    inputs: Array  # (3 or 4, 64, 128)
    bias: Array  # (1, 128)
    gate: Gate
    output: Array  # (64, 64)


@dataclass
class Weights:
    element_energies: Array  # eV; row Z - 1, like the embedding
    embedding: Array
    atom_frequencies: Array
    bond_frequencies: Array
    angle_frequencies: Array
    bond_embedding: Array
    atom_message_weights: Array
    bond_message_weights: Array
    angle_embedding: Array
    atom_layers: list[GatedLayer]
    bond_layers: list[GatedLayer]
    angle_layers: list[GatedLayer]  # the checkpoint's last one is never read, and is left out
    readout_norm: tuple[Array, Array]
    readout: list[tuple[Array, Array]]


def radial_basis(xp: Any, distances: Array, frequencies: Array, cutoff: float) -> Array:
    """Bessel functions that fade to zero at the cutoff. ``xp`` is numpy or torch."""
    x = distances[:, None] / cutoff
    envelope = 1 + x**8 * (-45 + x * (80 - 36 * x))
    return envelope * (2 / cutoff) ** 0.5 * xp.sin(frequencies * x) / distances[:, None]


def angular_basis(xp: Any, angles: Array, frequencies: Array) -> Array:
    phases = angles[:, None] * frequencies
    return xp.hstack([xp.full_like(angles[:, None], 0.5**0.5), xp.sin(phases), xp.cos(phases)]) / np.pi**0.5


def arrange(convert: Any = np.ascontiguousarray) -> Weights:
    """The checkpoint's weights, each array passed through ``convert``."""
    state = _state()

    def matrix(name: str) -> Array:
        return convert(state[f"{name}.weight"].T)

    def layer(name: str, block: str, first: int) -> GatedLayer:
        def halves(key: str, names: tuple[str, str] = ("mlp_core", "mlp_gate")) -> np.ndarray:
            return np.concatenate(
                [state.get(f"{name}.{block}.{half}.{key}", np.zeros(0, np.float32)) for half in names]
            )

        inputs = halves(f"layers.{first}.weight").T.reshape(-1, WIDTH, 2 * WIDTH)
        bias = halves(f"layers.{first}.bias")[None]
        hidden = halves("layers.3.weight").reshape(-1, WIDTH, WIDTH).transpose(0, 2, 1)
        if len(hidden):
            hidden, hidden_bias = _centred(hidden), _centred(halves("layers.3.bias"))
        else:
            inputs, bias, hidden_bias = _centred(inputs), _centred(bias), np.zeros_like(bias[0])
        gate = (hidden, hidden_bias, halves("weight", ("bn1", "bn2")), halves("bias", ("bn1", "bn2")))
        return GatedLayer(
            convert(inputs),
            convert(bias),
            Gate(*map(convert, gate)),
            matrix(f"{name}.mlp_out.layers.1") if first == 0 else None,
        )

    return Weights(
        element_energies=convert(state["composition_model.fc.weight"][0]),
        embedding=convert(state["atom_embedding.embedding.weight"]),
        atom_frequencies=convert(state["bond_basis_expansion.rbf_expansion_ag.frequencies"]),
        bond_frequencies=convert(state["bond_basis_expansion.rbf_expansion_bg.frequencies"]),
        angle_frequencies=convert(state["angle_basis_expansion.fourier_expansion.frequencies"]),
        bond_embedding=matrix("bond_embedding"),
        atom_message_weights=matrix("bond_weights_ag"),
        bond_message_weights=matrix("bond_weights_bg"),
        angle_embedding=matrix("angle_embedding"),
        atom_layers=[layer(f"atom_conv_layers.{i}", "twoBody_atom", 0) for i in range(LAYERS)],
        bond_layers=[layer(f"bond_conv_layers.{i}", "twoBody_bond", 0) for i in range(LAYERS - 1)],
        angle_layers=[layer(f"angle_layers.{i}", "twoBody_bond", 1) for i in range(LAYERS - 2)],
        readout_norm=(convert(state["readout_norm.weight"]), convert(state["readout_norm.bias"])),
        readout=[(matrix(f"mlp.layers.{i}"), convert(state[f"mlp.layers.{i}.bias"])) for i in (0, 2, 4, 7)],
    )


def _centred(array: np.ndarray) -> np.ndarray:
    """Make the outputs of a matrix or bias average zero, so that the layer norm after it need only scale."""
    halves = array.reshape(-1, WIDTH)
    return (halves - halves.mean(axis=1, keepdims=True)).reshape(array.shape)


@cache
def _state() -> dict[str, np.ndarray]:
    """Kept in the cache as plain arrays, which spares CPU runs the two seconds that torch takes to import."""
    return cached_arrays(f"chgnet-{_CHECKPOINT_SHA256[:16]}", _read_checkpoint)


def _read_checkpoint() -> dict[str, np.ndarray]:
    import torch

    package = find_spec("chgnet")
    path = Path(package.origin).parent / _CHECKPOINT if package and package.origin else None
    if path is None or not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != _CHECKPOINT_SHA256:
        raise KilnflowError("The chgnet package, with its 0.3.0 weights, is missing or damaged. Reinstall it.")
    state = torch.load(path, map_location="cpu", weights_only=True)["model"]["state_dict"]
    return {name: tensor.numpy() for name, tensor in state.items()}
