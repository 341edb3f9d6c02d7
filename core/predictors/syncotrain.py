"""SynCoTrain's final SchNet (Amariamir et al., 2025), on its published weights."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from ..crystal import SYMMETRY_TOLERANCE, Crystal
from ..downloads import PinnedFile
from ..formula import Formula
from .backends import Array, Backend, current_backend
from .checkpoints import Ensemble, Weights, dense, read_module
from .domains import NOT_IN_MATERIALS_PROJECT, untrained_element
from .graphs import Graph, batches, radius_graph
from .primitive import primitive_cells

LAYERS = 3
CUTOFF = 5.0  # Å

_PICKLED_NAMES = (
    "schnetWithDrop.SchNet",
    "schnetWithDrop.SchNetInteractionWithDrop",
    "schnetpack.atomistic.atomwise.Atomwise",
    "schnetpack.atomistic.distances.PairwiseDistances",
    "schnetpack.model.base.NeuralNetworkPotential",
    "schnetpack.nn.activations.shifted_softplus",
    "schnetpack.nn.base.Dense",
    "schnetpack.nn.cutoff.CosineCutoff",
    "schnetpack.nn.radial.GaussianRBF",
    "torch.nn.functional.silu",
    "torch.nn.init.xavier_uniform_",
    "torch.nn.init.zeros_",
    "torch.nn.modules.container.ModuleList",
    "torch.nn.modules.container.Sequential",
    "torch.nn.modules.dropout.Dropout",
    "torch.nn.modules.linear.Identity",
    "torch.nn.modules.sparse.Embedding",
)


class SynCoTrain(Ensemble):
    name = "syncotrain"
    needs_structure = True
    files = (
        PinnedFile(
            "BAMeScience/SynCoTrainMP",
            "a3455f4b9e68e68cea231f9d4a75ad5bc88e2f38",
            "schnet_pred/models/schnet_model_5_noise_10_DOE_20_DOI_aug_75_cos_sym_sc",
            "7beb8c428c9e74b17a137da7e5325f1550c51b38",
        ),
    )

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | {"cell": f"primitive within {SYMMETRY_TOLERANCE:g} Å"}

    def outside_domain(self, formula: Formula) -> str | None:
        if "O" not in formula.elements or len(formula.elements) == 1:
            return "SynCoTrain was trained on oxides only."
        return untrained_element("SynCoTrain", formula, NOT_IN_MATERIALS_PROJECT)

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        """The logit is a sum over atoms, so the primitive cell's is a whole fraction of the given cell's."""
        return expit(self.logits(structures, current_backend()) / list(map(primitive_cells, structures)))

    def logits(self, crystals: Sequence[Crystal], backend: Backend) -> np.ndarray:
        """The network's output for the cells as they are given."""
        (weights,), xp = self.bags(backend), backend.xp

        def perceptron(x: Array, first: str, second: str) -> Array:
            return dense(backend.softplus(dense(x, weights, first)) - math.log(2), weights, second)

        def score(batch: Sequence[Crystal]) -> np.ndarray:
            graph = Graph(*map(backend.adopt, radius_graph(batch, CUTOFF)))
            distances = backend.single(graph.distances)[:, None]
            offsets = (distances - weights["radial_basis.offsets"]) / weights["radial_basis.widths"]
            basis = xp.exp(-0.5 * (offsets * offsets).clip(max=80))  # the clip avoids slow, denormal numbers
            envelope = 0.5 * (xp.cos(distances * (math.pi / CUTOFF)) + 1)
            x = weights["embedding"][graph.numbers]
            for layer in (f"interactions.{index}" for index in range(LAYERS)):
                filters = envelope * perceptron(basis, f"{layer}.filter_network.0", f"{layer}.filter_network.1")
                messages = backend.filtered_sum(x @ weights[f"{layer}.in2f.weight"], filters, graph)
                x = x + perceptron(messages, f"{layer}.f2out.0", f"{layer}.f2out.2")
            hidden = dense(x, weights, "outnet.0")
            per_atom = dense(hidden * (1 + xp.tanh(hidden / 2)) / 2, weights, "outnet.1")  # SiLU
            return backend.to_numpy(backend.sum_by(per_atom, graph.owners, len(batch)))[:, 0]

        return np.concatenate(list(backend.map(score, batches(crystals, backend.batch_atoms))), dtype=float)

    def arrange(self, checkpoint: Path) -> Weights:
        weights = {
            name.removeprefix("representation.").removeprefix("output_modules.0."): array.T
            for name, array in read_module(checkpoint, _PICKLED_NAMES).items()
        }
        weights["embedding"] = weights.pop("embedding.weight").T
        return weights
