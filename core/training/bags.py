"""Training many perceptrons at once. Each layer of all the bags is one batched matrix product."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from ..predictors.checkpoints import Weights

DROPOUT = 0.5  # after the first hidden layer only


class Bags(torch.nn.Module):
    """Independent softplus perceptrons of one shape. Each ends in the logit of being positive."""

    def __init__(self, count: int, sizes: Sequence[int], rng: np.random.Generator) -> None:
        super().__init__()

        def uniform(fan_in: int, *shape: int) -> torch.Tensor:
            return torch.from_numpy(rng.uniform(-1, 1, (count, *shape)) / fan_in**0.5).float()

        shapes = list(pairwise([*sizes, 1]))
        self.matrices = torch.nn.ParameterList(uniform(rows, rows, columns) for rows, columns in shapes)
        self.biases = torch.nn.ParameterList(uniform(rows, 1, columns) for rows, columns in shapes)

    def forward(self, inputs: torch.Tensor, noise: torch.Generator | None = None) -> torch.Tensor:
        """From bags × examples × features to bags × examples. Dropout is on if there is a source of ``noise``."""
        h = inputs
        for layer, (matrix, bias) in enumerate(zip(self.matrices, self.biases, strict=True)):
            h = softplus(h) if layer else h
            if layer == 1 and noise is not None:
                h = h * ((torch.rand(h.shape, generator=noise, device=h.device) >= DROPOUT) / (1 - DROPOUT))
            h = torch.baddbmm(bias, h, matrix)
        return h[..., 0]

    def loss(self, inputs: torch.Tensor, labels: torch.Tensor, noise: torch.Generator | None = None) -> torch.Tensor:
        """The sum over bags of their mean cross-entropy, so that no bag's gradient depends on the others."""
        return len(inputs) * binary_cross_entropy_with_logits(self(inputs, noise), labels)

    def export(self, bag: int, element_vectors: np.ndarray) -> Weights:
        """One bag as `perceptron_scores` takes it: on atomic fractions, with the vectors inside its first layer."""
        matrices, biases = (
            [each[bag].detach().cpu().numpy() for each in part] for part in (self.matrices, self.biases)
        )
        matrices[0], matrices[-1] = element_vectors @ matrices[0], matrices[-1][:, 0]
        weights: Weights = {}
        for layer, matrix, bias in zip([*range(len(matrices) - 1), "logit"], matrices, biases, strict=True):
            weights |= {f"{layer}.weight": matrix.astype(np.float32), f"{layer}.bias": bias[0]}
        return weights
