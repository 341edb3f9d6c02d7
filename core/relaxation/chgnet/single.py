"""CHGNet on one structure on one CPU thread, differentiated by hand.

It computes what `batched` does, which is the one to read first. ``by_x`` is the energy's derivative by x.
"""

import threading
from collections.abc import Callable
from math import prod

import numpy as np

from ...crystal import Crystal
from ..potential import Evaluation
from .graph import build_graph, forces_and_virial
from .kernels import gated_backward, gated_forward
from .splines import Spline, add_slopes, look_up, tabulate
from .weights import (
    BOND_CUTOFF,
    WIDTH,
    GatedLayer,
    Weights,
    arrange,
)

# The columns of an edge or a triplet that choose a message's weight and its destination.
_PAIR_TO_CENTRE, _SECOND_TO_FIRST, _APEX_TO_ANGLE = (1, 0), (1, 0), (3, 2)


class _Scratch(threading.local):
    """One buffer per thread for all large arrays. Fresh memory would cost a page fault for every 4 kB."""

    def __init__(self) -> None:
        self._buffer = np.empty(0, np.float32)
        self.used = 0

    def reset(self) -> None:
        self.used = 0

    def empty(self, *shape: int) -> np.ndarray:
        size = prod(shape)
        if self.used + size + 16 > len(self._buffer):
            buffer = np.empty(2 * (self.used + size) + 32, np.float32)
            self._buffer = buffer[-buffer.ctypes.data % 64 // 4 :]  # aligned with a cache line
        start, self.used = self.used, self.used + -(-size // 16) * 16
        return self._buffer[start : start + size].reshape(shape)

    def zeros(self, *shape: int) -> np.ndarray:
        array = self.empty(*shape)
        array.view(np.uint8).fill(0)
        return array

    def product(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.matmul(a, b, out=self.empty(len(a), b.shape[1]))

    def values(self, spline: Spline, points: np.ndarray) -> np.ndarray:
        out = self.empty(len(points), spline.coefficients.shape[1])
        look_up(*spline, points, out)
        return out


class SingleNetwork:
    def __init__(self, version: str) -> None:
        self.weights = w = arrange(version)
        self._scratch = _Scratch()

        def of_distance(matrix: np.ndarray) -> Spline:
            return tabulate(lambda r: w.atom_basis(np, r) @ matrix, w.atom_cutoff)

        def of_angle(matrix: np.ndarray) -> Spline:
            return tabulate(lambda angles: w.angle_basis(np, angles) @ matrix, np.pi)

        self.edge_weights = of_distance(w.atom_message_weights)
        self.bond_embedding = of_distance(w.bond_embedding)
        self.pair_parts = [of_distance(w.bond_embedding @ layer.inputs[1]) for layer in w.atom_layers]
        self.bond_weights = tabulate(
            lambda r: w.bond_basis(np, r) @ w.bond_message_weights,
            BOND_CUTOFF,
        )
        self.angle_embedding = of_angle(w.angle_embedding)
        self.first_angle_parts = {
            id(layer): of_angle(w.angle_embedding @ layer.inputs[2]) for layer in (w.bond_layers[0], w.angle_layers[0])
        }

    def evaluate(self, crystal: Crystal) -> Evaluation:
        self._scratch.reset()
        return _Pass(self, self._scratch, crystal).run()


class _Pass:
    """One evaluation. Each layer updates the features and returns the function that undoes it on the derivatives."""

    def __init__(self, network: SingleNetwork, scratch: _Scratch, crystal: Crystal) -> None:
        self.network, self.scratch, self.elements = network, scratch, crystal.numbers - 1
        self.graph = graph = build_graph(crystal, network.weights.atom_cutoff)
        bond_lengths = graph.distances[: graph.bonds]
        self.atom = network.weights.embedding[self.elements]
        self.bond = self.first_bond = scratch.values(network.bond_embedding, bond_lengths)
        self.angle = scratch.values(network.angle_embedding, graph.angles)
        self.edge_weights = scratch.values(network.edge_weights, graph.distances)
        self.bond_weights = scratch.values(network.bond_weights, bond_lengths)

    def run(self) -> Evaluation:
        network, graph, w = self.network, self.graph, self.network.weights
        backward_steps = []
        for depth, layer in enumerate(w.atom_layers):
            backward_steps.append(self._update_atoms(layer, network.pair_parts[depth]))
            if depth < len(w.bond_layers):
                backward_steps.append(self._update_bonds(w.bond_layers[depth]))
            if depth < len(w.angle_layers):
                backward_steps.append(self._update_angles(w.angle_layers[depth]))
        energy, self.by_atom = _read_out(w, self.atom)

        self.by_distance, self.by_radians = np.zeros(len(graph.distances)), np.zeros(len(graph.angles))
        features = (self.bond, self.bond, self.angle, self.edge_weights, self.bond_weights)
        self.by_bond, self.by_first_bond, self.by_angle, self.by_edge_weights, self.by_bond_weights = (
            self.scratch.zeros(*feature.shape) for feature in features
        )
        in_use = self.scratch.used
        for step in reversed(backward_steps):
            step()
            self.scratch.used = in_use
        add_slopes(*network.bond_embedding, graph.distances, self.by_bond + self.by_first_bond, self.by_distance)
        add_slopes(*network.edge_weights, graph.distances, self.by_edge_weights, self.by_distance)
        add_slopes(*network.bond_weights, graph.distances, self.by_bond_weights, self.by_distance)
        add_slopes(*network.angle_embedding, graph.angles, self.by_angle, self.by_radians)
        energy += float(w.element_energies[self.elements].sum(dtype=np.float64))
        return Evaluation(energy, *forces_and_virial(graph, len(self.elements), self.by_distance, self.by_radians))

    def _update_atoms(self, layer: GatedLayer, pair_spline: Spline) -> Callable[[], None]:
        graph, (of_centre, of_pair, of_neighbour) = self.graph, layer.inputs
        pair_part = self.scratch.values(pair_spline, graph.distances)
        pair_part[: graph.bonds] += (self.bond - self.first_bond) @ of_pair
        parts = (self.atom @ of_centre, pair_part, self.atom @ of_neighbour, layer.bias)
        summed = np.zeros_like(self.atom)
        undo = self._gated(layer, parts, graph.edges, _PAIR_TO_CENTRE, self.edge_weights, summed)
        self.atom = self.atom + summed @ layer.output

        def backward() -> None:
            by_centre, by_pair, by_neighbour, _ = undo(self.by_atom @ layer.output.T, self.by_edge_weights)
            self.by_atom += by_centre @ of_centre.T + by_neighbour @ of_neighbour.T
            by_change = by_pair[: graph.bonds] @ of_pair.T
            self.by_bond += by_change
            self.by_first_bond -= by_change
            add_slopes(*pair_spline, graph.distances, by_pair, self.by_distance)

        return backward

    def _update_bonds(self, layer: GatedLayer) -> Callable[[], None]:
        summed = np.zeros_like(self.bond)
        undo = self._over_triplets(layer, _SECOND_TO_FIRST, self.bond_weights, summed)
        self.bond = self.bond + (summed * self.bond_weights) @ layer.output

        def backward() -> None:
            by_weighted = self.by_bond @ layer.output.T
            self.by_bond_weights += by_weighted * summed
            undo(by_weighted * self.bond_weights, self.by_bond_weights)

        return backward

    def _update_angles(self, layer: GatedLayer) -> Callable[[], None]:
        unweighted = np.ones_like(self.atom)
        undo = self._over_triplets(layer, _APEX_TO_ANGLE, unweighted, self.angle)
        return lambda: undo(self.by_angle, np.zeros_like(unweighted))

    def _over_triplets(
        self, layer: GatedLayer, routing: tuple[int, int], weights: np.ndarray, result: np.ndarray
    ) -> Callable[[np.ndarray, np.ndarray], None]:
        graph, scratch, (of_first, of_second, of_angle, of_apex) = self.graph, self.scratch, layer.inputs
        spline = self.network.first_angle_parts.get(id(layer))  # angles not yet updated depend on geometry alone
        angle_part = scratch.values(spline, graph.angles) if spline else scratch.product(self.angle, of_angle)
        parts = (self.bond @ of_first, self.bond @ of_second, angle_part, self.atom @ of_apex + layer.bias)
        undo = self._gated(layer, parts, graph.triplets, routing, weights, result)

        def backward(by_result: np.ndarray, by_weights: np.ndarray) -> None:
            by_first, by_second, by_angle_part, by_apex = undo(by_result, by_weights)
            self.by_bond += by_first @ of_first.T + by_second @ of_second.T
            self.by_atom += by_apex @ of_apex.T
            if spline:
                add_slopes(*spline, graph.angles, by_angle_part, self.by_radians)
            else:
                self.by_angle += scratch.product(by_angle_part, of_angle.T)

        return backward

    def _gated(
        self,
        layer: GatedLayer,
        parts: tuple[np.ndarray, ...],
        index: np.ndarray,
        routing: tuple[int, int],
        weights: np.ndarray,
        result: np.ndarray,
    ) -> Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, ...]]:
        saved = self.scratch.empty(len(index), 2 * WIDTH), self.scratch.empty(len(index), 2)
        arguments = (parts, index, routing, weights, tuple(layer.gate), *saved)
        gated_forward(*arguments, result)

        def backward(by_result: np.ndarray, by_weights: np.ndarray) -> tuple[np.ndarray, ...]:
            by_parts = tuple(self.scratch.zeros(*part.shape) for part in parts)
            gated_backward(*arguments, by_result, by_parts, by_weights)
            return by_parts

        return backward


def _read_out(w: Weights, atom: np.ndarray) -> tuple[float, np.ndarray]:
    """The network's part of the energy, and its derivative by the atoms' features."""
    features, slopes = atom, []
    if w.readout_norm:
        gain, shift = w.readout_norm
        centred = atom - atom.mean(axis=1, keepdims=True)
        spread = np.sqrt((centred * centred).mean(axis=1, keepdims=True) + 1e-5)
        normalised = centred / spread
        features = normalised * gain + shift
    for matrix, bias in w.readout[:-1]:
        inputs = features @ matrix + bias
        sigmoid = (1 + np.tanh(inputs / 2)) / 2
        features = inputs * sigmoid
        slopes.append((matrix, sigmoid + features * (1 - sigmoid)))
    matrix, bias = w.readout[-1]
    energy = float((features @ matrix + bias).sum(dtype=np.float64))

    by_features = matrix.T
    for matrix, slope in reversed(slopes):
        by_features = (by_features * slope) @ matrix.T
    if not w.readout_norm:
        return energy, by_features
    by_normalised = by_features * gain
    by_centred = by_normalised - normalised * (by_normalised * normalised).mean(axis=1, keepdims=True)
    return energy, (by_centred - by_centred.mean(axis=1, keepdims=True)) / spread
