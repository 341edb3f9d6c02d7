"""The two loops of L-BFGS. Between them the caller applies its own estimate of the inverse Hessian.

``history`` has shape (memory, 2, dimensions). It holds the last steps and the changes of gradient
that they caused, as a ring of which ``stored`` entries have been written so far.
"""

import numpy as np

from .jit import compiled


@compiled
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@compiled
def remember(history: np.ndarray, stored: int, step: np.ndarray, before: np.ndarray, after: np.ndarray) -> int:
    """Add a step and the gradients at its ends, if the surface curves upwards there. Returns the new ``stored``."""
    if dot(step, after) - dot(step, before) <= 1e-12:
        return stored
    slot = stored % len(history)
    for i in range(len(step)):
        history[slot, 0, i], history[slot, 1, i] = step[i], after[i] - before[i]
    return stored + 1


@compiled
def first_loop(history: np.ndarray, stored: int, vector: np.ndarray) -> np.ndarray:
    """Remove from ``vector``, in place, what the history explains. The result is for `second_loop`."""
    weights = np.empty((len(history), 2))
    for age in range(min(stored, len(history))):
        slot = (stored - 1 - age) % len(history)
        curvature = dot(history[slot, 0], history[slot, 1])
        weight = dot(history[slot, 0], vector) / curvature
        weights[slot, 0], weights[slot, 1] = weight, curvature
        for i in range(len(vector)):
            vector[i] -= weight * history[slot, 1, i]
    return weights


@compiled
def second_loop(history: np.ndarray, stored: int, vector: np.ndarray, weights: np.ndarray) -> None:
    """Add the history's part to ``vector``, in place, which makes it the inverse Hessian times the original."""
    for age in range(min(stored, len(history)) - 1, -1, -1):
        slot = (stored - 1 - age) % len(history)
        weight = weights[slot, 0] - dot(history[slot, 1], vector) / weights[slot, 1]
        for i in range(len(vector)):
            vector[i] += weight * history[slot, 0, i]
