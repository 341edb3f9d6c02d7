"""PU-CGCNN (Jang et al., 2020) and TSDNN (Gleaves et al., 2023): one architecture, on their published weights."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.special import expit

from ..crystal import Crystal
from ..downloads import PinnedFile
from ..formula import Formula
from .backends import Backend, current_backend
from .checkpoints import Ensemble, Weights, dense, pinned_bags, read_state_dict
from .domains import NOT_IN_MATERIALS_PROJECT, untrained_element
from .graphs import Graph, batches, nearest_graph
from .kernels import WIDTH

LAYERS, FEATURES = 3, 90

_TSDNN = "usccolumbia/tsdnn", "12f332e384eb8481fabfdf7a4127a29f888d8d2d"
_PU_CGCNN = "kaist-amsg/Synthesizability-PU-CGCNN", "615dbdba1c3b7a02fd42484aa962061c31155bfd"
# PU-CGCNN's repository has none of its own, and the main paper used these for both models.
ATOM_VECTORS = PinnedFile(*_TSDNN, "data/example/atom_init.json", "b8699f5a9d7b4a6a3ab82926bf041747e1e1d142")


class CGCNN(Ensemble):
    title: str
    cutoff: float  # Å
    needs_structure = True

    def outside_domain(self, formula: Formula) -> str | None:
        return untrained_element(self.title, formula, NOT_IN_MATERIALS_PROJECT)

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        return self.bag_scores(structures, current_backend()).mean(axis=1)

    def bag_scores(
        self, crystals: Sequence[Crystal], backend: Backend, fill_with_first_site: bool = False
    ) -> np.ndarray:
        """One row per crystal and one column per bag. See `nearest_graph` for the filling."""
        bags = self.bags(backend)

        def score(batch: Sequence[Crystal]) -> np.ndarray:
            graph = Graph(*map(backend.adopt, nearest_graph(batch, self.cutoff, fill_with_first_site)))
            sizes = backend.adopt(np.array([[len(crystal)] for crystal in batch], np.float32))
            gaussians = backend.gaussians(graph.distances, len(bags[0]["0.edges"]))
            logits = []
            for weights in bags:
                h = weights["embedding"][graph.numbers]
                for layer in range(LAYERS):
                    parts = dense(h, weights, f"{layer}.atoms")
                    messages = backend.gated_sum(parts, weights[f"{layer}.edges"], graph, gaussians)
                    h = backend.softplus(h + messages * weights[f"{layer}.gain"] + weights[f"{layer}.shift"])
                pooled = backend.softplus(backend.sum_by(h, graph.owners, len(batch)) / sizes)
                logits.append(dense(backend.softplus(dense(pooled, weights, "hidden")), weights, "logit"))
            return backend.to_numpy(backend.xp.stack(logits)).T

        return expit(np.concatenate(list(backend.map(score, batches(crystals, backend.batch_atoms))), dtype=float))

    def arrange(self, checkpoint: Path) -> Weights:
        """Each layer's matrix is split by input, so that two of its three parts are applied per atom, not per edge."""
        state = read_state_dict(checkpoint)
        vectors = json.loads(ATOM_VECTORS.fetch().read_text())
        by_number = np.array([vectors[str(max(number, 1))] for number in range(len(vectors) + 1)])
        weights = {
            "embedding": _padded(by_number @ state["embedding.weight"].T + state["embedding.bias"]),
            "hidden.weight": _padded(state["conv_to_fc.weight"]).T,
            "hidden.bias": state["conv_to_fc.bias"],
            "logit.weight": state["fc_out.weight"][1] - state["fc_out.weight"][0],
            "logit.bias": np.diff(state["fc_out.bias"]),
        }
        for layer in range(LAYERS):
            gain, shift = _batch_norm(state, f"convs.{layer}.bn1")
            matrix = _padded(state[f"convs.{layer}.fc_full.weight"].T * gain)
            bias = _padded(state[f"convs.{layer}.fc_full.bias"] * gain + shift)
            centre, neighbour, weights[f"{layer}.edges"] = np.split(matrix, [FEATURES, 2 * FEATURES])
            weights[f"{layer}.atoms.weight"] = _padded(np.hstack([centre, neighbour]).T).T
            weights[f"{layer}.atoms.bias"] = np.append(bias, np.zeros_like(bias))
            weights[f"{layer}.gain"], weights[f"{layer}.shift"] = map(_padded, _batch_norm(state, f"convs.{layer}.bn2"))
        return weights


class PUCGCNN(CGCNN):
    name, title, cutoff = "pu_cgcnn", "PU-CGCNN", 8.0
    files = pinned_bags(name, *_PU_CGCNN, "trained_models")


class TSDNN(CGCNN):
    name, title, cutoff = "tsdnn", "TSDNN", 16.0
    files = (
        PinnedFile(
            *_TSDNN, "checkpoints/pre-trained/synthesizability.pth.tar", "7310b78dbb0f1ea2b9f96fd63f38ce32909f387a"
        ),
    )


def _batch_norm(state: Weights, layer: str) -> tuple[np.ndarray, np.ndarray]:
    """A batch normalisation with stored statistics, as a gain and a shift."""
    gain = state[f"{layer}.weight"] / np.sqrt(state[f"{layer}.running_var"] + 1e-5)
    return gain, state[f"{layer}.bias"] - gain * state[f"{layer}.running_mean"]


def _padded(array: np.ndarray) -> np.ndarray:
    """With zeros that bring each run of `FEATURES` along the last axis to `WIDTH`."""
    ends = np.arange(FEATURES, array.shape[-1] + 1, FEATURES)
    return np.insert(array, ends.repeat(WIDTH - FEATURES), 0, axis=-1)
