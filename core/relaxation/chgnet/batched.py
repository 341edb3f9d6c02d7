"""CHGNet on many structures at once, in plain PyTorch on any device."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, silu

from ...crystal import Crystal
from ...parallel import map_in_chunks
from ..potential import Evaluation
from .graph import Graph, build_graph, forces_and_virial
from .weights import WIDTH, Gate, GatedLayer, arrange


class BatchedNetwork:
    """Distances and angles are the only leaves, so one backward pass gives all forces and stresses."""

    def __init__(self, version: str, device: str) -> None:
        self.device = device
        self.weights = arrange(version, lambda array: torch.tensor(np.ascontiguousarray(array), device=device))

    def evaluate(self, crystals: Sequence[Crystal]) -> list[Evaluation]:
        graphs = map_in_chunks(lambda crystal: build_graph(crystal, self.weights.atom_cutoff), crystals)
        try:
            energies, by_distance, by_angle = self._differentiate(crystals, graphs)
        except torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from None

        def finish(i: int) -> Evaluation:
            mechanics = forces_and_virial(graphs[i], len(crystals[i]), by_distance[i], by_angle[i])
            return Evaluation(float(energies[i].sum(dtype=np.float64)), *mechanics)

        return map_in_chunks(finish, range(len(crystals)))

    def _differentiate(self, crystals: Sequence[Crystal], graphs: list[Graph]) -> list[list[np.ndarray]]:
        """For each structure, the energy of each atom and the derivatives by distance and by angle."""
        sizes = [(len(c), len(g.distances), len(g.angles), g.bonds) for c, g in zip(crystals, graphs, strict=True)]
        atoms, pairs, triplets, bonds = torch.tensor(sizes, device=self.device).T

        def joined(arrays: list[np.ndarray], dtype: torch.dtype) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays)).to(self.device).to(dtype)

        def offsets(counts: Tensor, rows: Tensor) -> Tensor:
            return (counts.cumsum(0) - counts).repeat_interleave(rows)

        centre, pair, neighbour, _ = joined([graph.edges for graph in graphs], torch.int64).T
        first, second, _, apex = joined([graph.triplets for graph in graphs], torch.int64).T
        distances = joined([graph.distances for graph in graphs], torch.float32).requires_grad_()
        angles = joined([graph.angles for graph in graphs], torch.float32).requires_grad_()
        is_bond = pair[::2] < bonds.repeat_interleave(pairs)
        first_atom, first_bond = offsets(atoms, 2 * pairs), offsets(bonds, triplets)
        with torch.enable_grad():
            energies = self._atom_energies(
                joined([crystal.numbers for crystal in crystals], torch.int64) - 1,
                (centre + first_atom, pair + offsets(pairs, 2 * pairs), neighbour + first_atom),
                (first + first_bond, second + first_bond, apex + offsets(atoms, triplets)),
                is_bond.nonzero()[:, 0],
                distances,
                angles,
            )
            derivatives = torch.autograd.grad(energies.sum(), (distances, angles))
        ends = np.cumsum(sizes, axis=0)[:-1].T
        results = (energies.detach(), *derivatives)
        return [np.split(result.cpu().numpy(), end) for result, end in zip(results, ends, strict=False)]

    def _atom_energies(
        self,
        elements: Tensor,
        edges: tuple[Tensor, Tensor, Tensor],
        triplets: tuple[Tensor, Tensor, Tensor],
        bond_pairs: Tensor,
        distances: Tensor,
        angles: Tensor,
    ) -> Tensor:
        w, normalise = self.weights, bool(self.weights.readout_norm)
        (centre, pair, neighbour), (first, second, apex) = edges, triplets
        basis = w.atom_basis(torch, distances)
        edge_weights = (basis @ w.atom_message_weights).index_select(0, pair)
        bond_weights = w.bond_basis(torch, distances[bond_pairs]) @ w.bond_message_weights
        triplet_weights = bond_weights.index_select(0, second)
        atom, bond = w.embedding[elements], basis[bond_pairs] @ w.bond_embedding
        angle = w.angle_basis(torch, angles) @ w.angle_embedding

        def over_triplets(layer: GatedLayer) -> Tensor:
            of_first, of_second, of_angle, of_apex = layer.inputs
            gathered = (bond @ of_first).index_select(0, first) + (bond @ of_second).index_select(0, second)
            gathered += (atom @ of_apex + layer.bias).index_select(0, apex)
            return _gated(layer.gate, normalise, torch.addmm(gathered, angle, of_angle))

        for depth, layer in enumerate(w.atom_layers):
            of_centre, of_pair, of_neighbour = layer.inputs
            pair_part = (basis @ (w.bond_embedding @ of_pair)).index_copy(0, bond_pairs, bond @ of_pair)
            gathered = (atom @ of_centre + layer.bias).index_select(0, centre) + pair_part.index_select(0, pair)
            messages = (
                _gated(layer.gate, normalise, gathered + (atom @ of_neighbour).index_select(0, neighbour))
                * edge_weights
            )
            atom = atom + torch.zeros_like(atom).index_add(0, centre, messages) @ layer.output
            if depth < len(w.bond_layers):
                messages = over_triplets(w.bond_layers[depth]) * triplet_weights
                summed = torch.zeros_like(bond).index_add(0, first, messages)
                bond = bond + (summed * bond_weights) @ w.bond_layers[depth].output
            if depth < len(w.angle_layers):
                angle = angle + over_triplets(w.angle_layers[depth])

        features = layer_norm(atom, (WIDTH,), *w.readout_norm) if w.readout_norm else atom
        for matrix, bias in w.readout[:-1]:
            features = silu(features @ matrix + bias)
        matrix, bias = w.readout[-1]
        return (features @ matrix + bias)[:, 0] + w.element_energies[elements]


def _gated(gate: Gate, normalise: bool, inputs: Tensor) -> Tensor:
    halves = inputs.view(-1, 2, WIDTH).transpose(0, 1)
    if len(gate.hidden):
        halves = torch.baddbmm(gate.hidden_bias.view(2, 1, WIDTH), silu(halves), gate.hidden)
    parts = zip(halves.unbind(), gate.gain.view(2, WIDTH), gate.shift.view(2, WIDTH), strict=True)
    core, opening = (layer_norm(half, (WIDTH,), gain, shift) if normalise else half for half, gain, shift in parts)
    return silu(core) * torch.sigmoid(opening)
