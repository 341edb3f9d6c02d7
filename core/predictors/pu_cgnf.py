"""PU-CGNF (Jang et al., 2024), published or retrained: perceptrons over the mean of the elements' vectors."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit

from ..crystal import Crystal
from ..downloads import PinnedFile
from ..formula import SYMBOLS, Formula
from ..iterables import chunks
from .backends import Backend, current_backend
from .checkpoints import Ensemble, Weights, dense, pinned_bags, read_state_dict
from .compositions import HEAVIEST_ELEMENT, atomic_fractions
from .domains import NOT_IN_MATERIALS_PROJECT, untrained_element
from .trained import TrainedModel

BATCH = 512

_SOURCE = "kaist-amsg/Synthesizability-stoi-CGNF", "e585a063d3f8eec788cc587ef769e5f67fe8802e"
ELEMENT_VECTORS = PinnedFile(
    *_SOURCE, "cgcnn_hd_rcut4_nn8.element_embedding.json", "2f36a8a0960bebbefc3018f5c8e15cae857c75d5"
)


class PUCGNF(Ensemble):
    name = "pu_cgnf"
    needs_structure = False
    files = pinned_bags(name, *_SOURCE, "models")

    def outside_domain(self, formula: Formula) -> str | None:
        return untrained_element("PU-CGNF", formula, NOT_IN_MATERIALS_PROJECT)

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        return self.bag_scores(formulas, current_backend()).mean(axis=1)

    def bag_scores(self, formulas: Sequence[Formula], backend: Backend) -> np.ndarray:
        """One row per formula and one column per bag."""
        return perceptron_scores(formulas, self.bags(backend), backend)

    def arrange(self, checkpoint: Path) -> Weights:
        """The width and the depth are the file's. The first layer takes in the elements' vectors."""
        state = read_state_dict(checkpoint)
        weights = {
            "0.weight": element_vectors() @ state["cgnf_to_fc.weight"].T,
            "0.bias": state["cgnf_to_fc.bias"],
            "logit.weight": state["fc_out.weight"][1] - state["fc_out.weight"][0],
            "logit.bias": np.diff(state["fc_out.bias"]),
        }
        for index in range(sum(name.startswith("fcs.") for name in state) // 2):
            weights[f"{index + 1}.weight"] = state[f"fcs.{index}.weight"].T
            weights[f"{index + 1}.bias"] = state[f"fcs.{index}.bias"]
        return weights


class RetrainedEnsemble(TrainedModel):
    """The same network, as `kilnflow train pu` leaves it."""

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        return perceptron_scores(formulas, self._bags, current_backend()).mean(axis=1)

    @cached_property
    def _bags(self) -> list[Weights]:
        backend, bags = current_backend(), []
        for number in range(self.manifest.settings["bags"]):
            with np.load(bag_file(self.folder, number)) as arrays:
                bags.append({name: backend.adopt(array) for name, array in arrays.items()})
        return bags


def bag_file(folder: Path, number: int) -> Path:
    return folder / "bags" / f"{number + 1}.npz"


def element_vectors() -> np.ndarray:
    """Row Z - 1 holds the 90 numbers of element Z."""
    vectors = json.loads(ELEMENT_VECTORS.fetch().read_text())
    return np.array([vectors[SYMBOLS[number]] for number in range(1, HEAVIEST_ELEMENT + 1)])


def perceptron_scores(formulas: Sequence[Formula], bags: Sequence[Weights], backend: Backend) -> np.ndarray:
    """One row per formula and one column per bag."""

    def score(batch: list[Formula]) -> np.ndarray:
        fractions = atomic_fractions(batch)
        inputs, logits = backend.adopt(fractions.astype(np.float32)), []
        for weights in bags:
            h = inputs
            for layer in range(len(weights) // 2 - 1):
                h = backend.softplus(dense(h, weights, str(layer)))
            logits.append(dense(h, weights, "logit"))
        return backend.to_numpy(backend.xp.stack(logits)).T

    return expit(np.concatenate(list(backend.map(score, chunks(formulas, BATCH))), dtype=float))
