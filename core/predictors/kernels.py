"""The networks' inner loops for a CPU. `backends.TorchBackend` says what each computes."""

import numpy as np

from ..jit import vectorised
from ..relaxation.chgnet.kernels import decay

WIDTH = 96  # a CGCNN's 90 features, padded to whole vector registers
GAUSSIAN_SPACING = 0.2  # Å; it is also their width
BAND = 8  # Gaussians around a distance; the next is below 1.2e-7

_ONE, _ZERO = np.float32(1), np.float32(0)
# ln(1 + t) / t from 0 to 1, to float32's precision.
_L0, _L1, _L2, _L3, _L4, _L5, _L6, _L7, _L8 = (
    np.polynomial.Chebyshev.interpolate(lambda t: np.log1p(t) / t, 8, (0, 1))
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32)
)


@vectorised
def _softplus(x: np.float32) -> np.float32:
    t = decay(abs(x))
    series = _L0 + t * (_L1 + t * (_L2 + t * (_L3 + t * (_L4 + t * (_L5 + t * (_L6 + t * (_L7 + t * _L8)))))))
    return (x if x > _ZERO else _ZERO) + t * series


@vectorised
def softplus(values: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(values)):
        out[index] = _softplus(values[index])


@vectorised
def gated_sum(
    parts: np.ndarray,
    edge_matrix: np.ndarray,
    centres: np.ndarray,
    neighbours: np.ndarray,
    shares: np.ndarray,
    band_starts: np.ndarray,
    bands: np.ndarray,
    out: np.ndarray,
) -> None:
    z = np.empty(2 * WIDTH, np.float32)
    for edge in range(len(centres)):
        i, j, k = np.uint64(centres[edge]), np.uint64(neighbours[edge]), band_starts[edge]
        g, m = bands[edge], edge_matrix[k : k + BAND]
        g0, g1, g2, g3, g4, g5, g6, g7 = g[0], g[1], g[2], g[3], g[4], g[5], g[6], g[7]
        for f in range(2 * WIDTH):
            near = parts[i, f] + g0 * m[0, f] + g1 * m[1, f] + g2 * m[2, f] + g3 * m[3, f]
            z[f] = near + parts[j, 2 * WIDTH + f] + g4 * m[4, f] + g5 * m[5, f] + g6 * m[6, f] + g7 * m[7, f]
        share = shares[edge]
        for f in range(WIDTH):
            out[i, f] += share * _softplus(z[WIDTH + f]) / (_ONE + decay(z[f]))


@vectorised
def filtered_sum(
    values: np.ndarray, filters: np.ndarray, centres: np.ndarray, neighbours: np.ndarray, out: np.ndarray
) -> None:
    for edge in range(len(centres)):
        i, j = np.uint64(centres[edge]), np.uint64(neighbours[edge])
        for f in range(values.shape[1]):
            out[i, f] += values[j, f] * filters[edge, f]
        for f in range(values.shape[1]):
            out[j, f] += values[i, f] * filters[edge, f]
