"""SynthNN (Antoniuk et al., 2023), on its published weights."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from ..crystal import Crystal
from ..downloads import PinnedFile
from ..formula import Formula
from ..parallel import one_blas_thread
from .checkpoints import weights_provenance
from .compositions import atomic_fractions
from .domains import BEYOND_PLUTONIUM, untrained_element

REPOSITORY, COMMIT = "antoniuk1/SynthNN", "93b6041e5eb06318c38e1dd2ceb5eeb14e6a9fb8"

_BLOBS = {
    "W1": "d61cf142e03f5a9f0010f16b8f942d3f38d267ce",
    "F1": "d7be4b13b09c9071a66065a61078db618638348e",
    "b1": "c912fd5ea329da8a7ea6eec989c4046f28c424f5",
    "F2": "bf66deadcd5602539491b2a316e9960d761627e1",
    "b2": "d17d3fe4224589583cd6c3f45f3a74e72058548b",
    "F3": "e63abc721cda87b7b866d9473ac62b3e47094d00",
    "b3": "351e30acc2d2de84a6db2ffa4d6c1cfd6d8d1f3b",
}
FILES = {
    name: PinnedFile(REPOSITORY, COMMIT, f"Trained_models/Paper_final_model/{name}_30M_synth_v3_semi14112.txt", blob)
    for name, blob in _BLOBS.items()
}


class SynthNN:
    name = "synthnn"
    needs_structure = False
    needs_gpu = False

    def provenance(self) -> dict[str, Any]:
        return weights_provenance(FILES["W1"])

    def fetch(self) -> None:
        for file in FILES.values():
            file.fetch()

    def outside_domain(self, formula: Formula) -> str | None:
        return untrained_element("SynthNN", formula, BEYOND_PLUTONIUM)

    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        w = self._weights
        with one_blas_thread():
            hidden = np.tanh(atomic_fractions(formulas) @ w["W1"] @ w["F1"] + w["b1"])
            logits = np.tanh(hidden @ w["F2"] + w["b2"]) @ w["F3"] + w["b3"]
        return expit(logits[:, 0] - logits[:, 1])

    @cached_property
    def _weights(self) -> dict[str, np.ndarray]:
        return {name: np.loadtxt(file.fetch()) for name, file in FILES.items()}
