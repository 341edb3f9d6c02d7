"""CHGNet's gated layer for a CPU, forward and backward, a block of rows at a time so that it stays in cache.

A row's input is the sum of one row from each of four ``parts``, chosen by ``index``. Its message is
multiplied by a row of ``weights`` and added to a row of the result; ``routing`` names the columns of
``index`` that choose those two. Only the normalised values are kept for the backward pass, since
computing the rest again is quicker than fetching it from memory.
"""

import numpy as np

from ...jit import vectorised
from .weights import WIDTH

BLOCK = 192
_ONE, _ZERO = np.float32(1), np.float32(0)
# 2^x from -1/2 to 1/2, to float32's precision.
_C0, _C1, _C2, _C3, _C4, _C5 = (
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5)).convert(kind=np.polynomial.Polynomial).coef
).astype(np.float32)


@vectorised
def decay(x: np.float32) -> np.float32:
    """exp(-x) in arithmetic alone: a call to libm would stop the loops from vectorising."""
    power = x * np.float32(-1.4426950408889634)
    power = power if power < np.float32(40) else np.float32(40)
    power = power if power > np.float32(-40) else np.float32(-40)
    whole = np.rint(power)
    f = power - whole
    scale = np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)
    return scale * (_C0 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5)))))


@vectorised
def _sigmoid(x: np.float32) -> np.float32:
    return _ONE / (_ONE + decay(x))


@vectorised
def _gather(parts: tuple, index: np.ndarray, start: int, rows: int, out: np.ndarray) -> None:
    a, b, c, d = parts
    for row in range(rows):
        i, j, k, m = (
            index[start + row, 0],
            index[start + row, 1],
            index[start + row, 2],
            index[start + row, 3],
        )
        for half in range(2):
            for f in range(WIDTH):
                column = half * WIDTH + f
                out[half, row, f] = a[i, column] + b[j, column] + c[k, column] + d[m, column]


@vectorised
def _scatter(values: np.ndarray, index: np.ndarray, start: int, rows: int, parts: tuple) -> None:
    for column in range(4):
        part = parts[column]
        for row in range(rows):
            target = index[start + row, column]
            for f in range(WIDTH):
                part[target, f] += values[0, row, f]
                part[target, WIDTH + f] += values[1, row, f]


@vectorised
def gated_forward(
    parts: tuple,
    index: np.ndarray,
    routing: tuple[int, int],
    weights: np.ndarray,
    gate: tuple,
    normalised: np.ndarray,
    inverse_spread: np.ndarray,
    result: np.ndarray,
) -> None:
    hidden, hidden_bias, gain, shift, norm = gate
    per_feature, epsilon = norm[0], norm[1]
    inputs, outputs = np.empty((2, BLOCK, WIDTH), np.float32), np.empty((2, BLOCK, WIDTH), np.float32)
    for start in range(0, len(index), BLOCK):
        rows = min(BLOCK, len(index) - start)
        _gather(parts, index, start, rows, inputs if len(hidden) else outputs)
        for half in range(len(hidden)):
            flat = inputs[half].reshape(BLOCK * WIDTH)
            for f in range(rows * WIDTH):
                flat[f] *= _sigmoid(flat[f])
            np.dot(inputs[half, :rows], hidden[half], outputs[half, :rows])
        for row in range(rows):
            core_squares = opening_squares = _ZERO
            for f in range(WIDTH):
                core_squares += (outputs[0, row, f] + hidden_bias[f]) ** 2
                opening_squares += (outputs[1, row, f] + hidden_bias[WIDTH + f]) ** 2
            inverse_spread[start + row, 0] = _ONE / np.sqrt(core_squares * per_feature + epsilon)
            inverse_spread[start + row, 1] = _ONE / np.sqrt(opening_squares * per_feature + epsilon)
        for row in range(rows):
            saved = normalised[start + row]
            core_scale, opening_scale = inverse_spread[start + row, 0], inverse_spread[start + row, 1]
            for f in range(WIDTH):
                saved[f] = (outputs[0, row, f] + hidden_bias[f]) * core_scale
                saved[WIDTH + f] = (outputs[1, row, f] + hidden_bias[WIDTH + f]) * opening_scale
            weight, target = index[start + row, routing[0]], index[start + row, routing[1]]
            for f in range(WIDTH):
                core = saved[f] * gain[f] + shift[f]
                opening = saved[WIDTH + f] * gain[WIDTH + f] + shift[WIDTH + f]
                result[target, f] += core * weights[weight, f] / ((_ONE + decay(core)) * (_ONE + decay(opening)))


@vectorised
def gated_backward(
    parts: tuple,
    index: np.ndarray,
    routing: tuple[int, int],
    weights: np.ndarray,
    gate: tuple,
    normalised: np.ndarray,
    inverse_spread: np.ndarray,
    by_result: np.ndarray,
    by_parts: tuple,
    by_weights: np.ndarray,
) -> None:
    """Given the energy's derivative by the result, add its derivatives by the parts and by the weights."""
    hidden, _, gain, shift, norm = gate
    per_feature = norm[0]
    inputs = np.empty((2, BLOCK, WIDTH), np.float32)
    by_outputs, by_inputs = np.empty((2, BLOCK, WIDTH), np.float32), np.empty((2, BLOCK, WIDTH), np.float32)
    for start in range(0, len(index), BLOCK):
        rows = min(BLOCK, len(index) - start)
        for row in range(rows):
            saved = normalised[start + row]
            for f in range(WIDTH):
                inputs[0, row, f] = _sigmoid(saved[f] * gain[f] + shift[f])
                inputs[1, row, f] = _sigmoid(saved[WIDTH + f] * gain[WIDTH + f] + shift[WIDTH + f])
        for row in range(rows):
            saved = normalised[start + row]
            weight, target = index[start + row, routing[0]], index[start + row, routing[1]]
            core_overlap = opening_overlap = _ZERO
            for f in range(WIDTH):
                core, core_sigmoid, opened = (
                    saved[f] * gain[f] + shift[f],
                    inputs[0, row, f],
                    inputs[1, row, f],
                )
                message = core * core_sigmoid * opened
                by_message = by_result[target, f] * weights[weight, f]
                by_weights[weight, f] += by_result[target, f] * message
                by_core = by_message * (core_sigmoid * opened + message * (_ONE - core_sigmoid)) * gain[f]
                by_opening = by_message * message * (_ONE - opened) * gain[WIDTH + f]
                by_outputs[0, row, f], by_outputs[1, row, f] = by_core, by_opening
                core_overlap += by_core * saved[f]
                opening_overlap += by_opening * saved[WIDTH + f]
            core_scale, opening_scale = inverse_spread[start + row, 0], inverse_spread[start + row, 1]
            for f in range(WIDTH):
                by_outputs[0, row, f] = (by_outputs[0, row, f] - saved[f] * (core_overlap * per_feature)) * core_scale
                by_outputs[1, row, f] = (
                    by_outputs[1, row, f] - saved[WIDTH + f] * (opening_overlap * per_feature)
                ) * opening_scale
        if len(hidden):
            _gather(parts, index, start, rows, inputs)
        for half in range(len(hidden)):
            np.dot(by_outputs[half, :rows], hidden[half].T, by_inputs[half, :rows])
            flat, by_flat = inputs[half].reshape(BLOCK * WIDTH), by_inputs[half].reshape(BLOCK * WIDTH)
            for f in range(rows * WIDTH):
                sigmoid = _sigmoid(flat[f])
                by_flat[f] *= sigmoid * (_ONE + flat[f] * (_ONE - sigmoid))
        _scatter(by_inputs if len(hidden) else by_outputs, index, start, rows, by_parts)
