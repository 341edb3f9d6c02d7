"""A checkpoint, rearranged for inference.

A gated layer's first matrix is split by input, so that each part is applied once per atom or per
bond, and only then gathered into the far more numerous pairs and angles. Its core and gate halves
sit side by side. All matrices are input × output.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .checkpoints import CHECKPOINTS, load_state

WIDTH = 64
LAYERS = 4
BOND_CUTOFF = 3.0  # Å; only pairs this close form angles and are ever updated
COSINE_SHRINK = 1 - 1e-6  # keeps arccos differentiable at 180°

Array = Any  # numpy or torch


class Gate(NamedTuple):
    """What follows a gated layer's first matrix. Layers that update angles have no hidden matrix.

    Each half x becomes ``gain * x / sqrt(norm[0] * sum(x²) + norm[1]) + shift``. That is a layer norm,
    since the matrix before it is centred; and with a ``norm`` of (0, 1) it is nothing, as in 0.2.0.
    """

    hidden: Array  # (2, 64, 64)
    hidden_bias: Array  # (128,), like gain and shift
    gain: Array
    shift: Array
    norm: Array


class GatedLayer(NamedTuple):
    """``inputs`` are for centre, bond and neighbour, or for first bond, second bond, angle and centre."""

    inputs: Array  # (3 or 4, 64, 128)
    bias: Array  # (1, 128)
    gate: Gate
    output: Array  # (64, 64)


@dataclass
class Weights:
    atom_cutoff: float  # Å
    envelope_power: int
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
    readout_norm: list[Array]  # gain and shift, or nothing
    readout: list[tuple[Array, Array]]

    # In these, ``xp`` is numpy or torch.
    def atom_basis(self, xp: Any, distances: Array) -> Array:
        return self._bessel(xp, distances, self.atom_frequencies, self.atom_cutoff)

    def bond_basis(self, xp: Any, distances: Array) -> Array:
        return self._bessel(xp, distances, self.bond_frequencies, BOND_CUTOFF)

    def angle_basis(self, xp: Any, angles: Array) -> Array:
        phases = angles[:, None] * self.angle_frequencies
        return xp.hstack([xp.full_like(angles[:, None], 0.5**0.5), xp.sin(phases), xp.cos(phases)]) / np.pi**0.5

    def _bessel(self, xp: Any, distances: Array, frequencies: Array, cutoff: float) -> Array:
        x, p = distances[:, None] / cutoff, self.envelope_power
        envelope = 1 - x**p * ((p + 1) * (p + 2) / 2 - x * (p * (p + 2) - x * (p * (p + 1) / 2)))
        return envelope * (2 / cutoff) ** 0.5 * xp.sin(frequencies * x) / distances[:, None]


def arrange(version: str, convert: Callable[[np.ndarray], Array] = np.ascontiguousarray) -> Weights:
    """A checkpoint's weights, each array passed through ``convert``."""
    state, zero = load_state(version), np.zeros(WIDTH, np.float32)

    def matrix(name: str) -> Array:
        return convert(state[f"{name}.weight"].T)

    # 0.2.0 adds a constant to every atom and pair after each layer. The next layers' biases take it over.
    atom_offset, pair_offset = zero, zero
    atom_layers, bond_layers, angle_layers = [], [], []
    for depth in range(LAYERS):
        name = f"atom_conv_layers.{depth}"
        atom_layers.append(_gated_layer(state, name, [atom_offset, pair_offset, atom_offset], convert))
        atom_offset = atom_offset + state.get(f"{name}.mlp_out.layers.1.bias", zero)
        if depth < LAYERS - 1:
            name = f"bond_conv_layers.{depth}"
            bond_layers.append(_gated_layer(state, name, [pair_offset, pair_offset, zero, atom_offset], convert))
            pair_offset = pair_offset + state.get(f"{name}.mlp_out.layers.1.bias", zero)
        if depth < LAYERS - 2:
            name = f"angle_layers.{depth}"
            angle_layers.append(_gated_layer(state, name, [pair_offset, pair_offset, zero, atom_offset], convert))

    names = [key.removesuffix(".bias") for key in state if key.startswith("mlp.") and key.endswith(".bias")]
    biases = [state[f"{name}.bias"] for name in names]
    biases[0] = biases[0] + state[f"{names[0]}.weight"] @ atom_offset
    return Weights(
        atom_cutoff=CHECKPOINTS[version].atom_cutoff,
        envelope_power=CHECKPOINTS[version].envelope_power,
        element_energies=convert(state["composition_model.fc.weight"][0]),
        embedding=convert(state["atom_embedding.embedding.weight"]),
        atom_frequencies=convert(state["bond_basis_expansion.rbf_expansion_ag.frequencies"]),
        bond_frequencies=convert(state["bond_basis_expansion.rbf_expansion_bg.frequencies"]),
        angle_frequencies=convert(state["angle_basis_expansion.fourier_expansion.frequencies"]),
        bond_embedding=matrix("bond_embedding"),
        atom_message_weights=matrix("bond_weights_ag"),
        bond_message_weights=matrix("bond_weights_bg"),
        angle_embedding=matrix("angle_embedding"),
        atom_layers=atom_layers,
        bond_layers=bond_layers,
        angle_layers=angle_layers,
        readout_norm=[convert(state[key]) for key in ("readout_norm.weight", "readout_norm.bias") if key in state],
        readout=[(matrix(name), convert(bias)) for name, bias in zip(names, biases, strict=True)],
    )


def _gated_layer(
    state: dict[str, np.ndarray], name: str, offsets: list[np.ndarray], convert: Callable[[np.ndarray], Array]
) -> GatedLayer:
    """``offsets`` are the constants that its inputs lack."""
    block = f"{name}.twoBody_{'atom' if name.startswith('atom') else 'bond'}"
    output = state.get(f"{name}.mlp_out.layers.1.weight")

    def halves(key: str, names: tuple[str, str] = ("mlp_core", "mlp_gate")) -> np.ndarray:
        return np.concatenate([state.get(f"{block}.{half}.{key}", np.zeros(0, np.float32)) for half in names])

    first = "layers.1" if output is None else "layers.0"
    inputs = halves(f"{first}.weight").T
    bias = (halves(f"{first}.bias") + np.concatenate(offsets) @ inputs)[None]
    hidden = halves("layers.3.weight").reshape(-1, WIDTH, WIDTH).transpose(0, 2, 1)
    hidden_bias = halves("layers.3.bias") if len(hidden) else np.zeros_like(bias[0])
    gain, shift, norm = halves("weight", ("bn1", "bn2")), halves("bias", ("bn1", "bn2")), (1 / WIDTH, 1e-5)
    if not len(gain):
        gain, shift, norm = np.ones_like(hidden_bias), np.zeros_like(hidden_bias), (0, 1)
    elif len(hidden):
        hidden, hidden_bias = _centred(hidden), _centred(hidden_bias)
    else:
        inputs, bias = _centred(inputs), _centred(bias)
    return GatedLayer(
        convert(inputs.reshape(-1, WIDTH, 2 * WIDTH)),
        convert(bias),
        Gate(*map(convert, (hidden, hidden_bias, gain, shift, np.array(norm, np.float32)))),
        None if output is None else convert(output.T),
    )


def _centred(array: np.ndarray) -> np.ndarray:
    """Make the outputs of a matrix or bias average zero in each half."""
    halves = array.reshape(-1, WIDTH)
    return (halves - halves.mean(axis=1, keepdims=True)).reshape(array.shape)
