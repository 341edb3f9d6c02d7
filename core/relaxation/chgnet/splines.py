"""Features that depend on one distance or angle alone, looked up in cubic B-splines.

The interpolation error is no larger than float32's own, and a look-up costs four multiplications
per feature where the basis would cost 31 and a sine.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...jit import vectorised

INTERVALS = 1024


class Spline(NamedTuple):
    coefficients: np.ndarray
    spacing: float
    start: float


def tabulate(function: Callable[[np.ndarray], np.ndarray], end: float) -> Spline:
    """A spline of a smooth function with vector values, good from 0 to ``end``."""
    spacing = end / INTERVALS
    start = -spacing / 2  # keeps every knot off zero, where radial functions are 0/0
    values = function(start + spacing * np.arange(-2, INTERVALS + 5))
    return Spline(((8 * values[1:-1] - values[:-2] - values[2:]) / 6).astype(np.float32), spacing, start)


@vectorised
def look_up(table: np.ndarray, spacing: float, start: float, points: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        position = (points[row] - start) / spacing
        knot = np.uint64(position)
        t = position - knot
        w0, w1 = np.float32((1 - t) ** 3 / 6), np.float32((4 + t * t * (3 * t - 6)) / 6)
        w2, w3 = np.float32((1 + 3 * t * (1 + t - t * t)) / 6), np.float32(t**3 / 6)
        c0, c1, c2, c3 = (
            table[knot],
            table[knot + np.uint64(1)],
            table[knot + np.uint64(2)],
            table[knot + np.uint64(3)],
        )
        for k in range(out.shape[1]):
            out[row, k] = w0 * c0[k] + w1 * c1[k] + w2 * c2[k] + w3 * c3[k]


@vectorised
def add_slopes(
    table: np.ndarray,
    spacing: float,
    start: float,
    points: np.ndarray,
    by_value: np.ndarray,
    by_point: np.ndarray,
) -> None:
    """The backward pass of `look_up`: add the energy's derivative by each point to ``by_point``."""
    for row in range(len(by_value)):
        position = (points[row] - start) / spacing
        knot = np.uint64(position)
        t = position - knot
        w0, w1, w2 = np.float32((1 - t) ** 2 / 2), np.float32(0.5 + t - t * t), np.float32(t * t / 2)
        c0, c1, c2, c3 = (
            table[knot],
            table[knot + np.uint64(1)],
            table[knot + np.uint64(2)],
            table[knot + np.uint64(3)],
        )
        total = np.float32(0)
        for k in range(by_value.shape[1]):
            total += by_value[row, k] * (w0 * (c1[k] - c0[k]) + w1 * (c2[k] - c1[k]) + w2 * (c3[k] - c2[k]))
        by_point[row] += total / spacing
