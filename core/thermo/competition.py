"""C1 and C2: how strongly other reactions at an interface compete with a route.

An interface is an array of ``points``, one row per reaction: its mixing ratio x, then its eV/atom at each
temperature. The unreacted precursors, at (0, 0) and (1, 0), are its first two rows.
"""

import numpy as np

from ..jit import compiled

_SAME_MIXING_RATIO = 1e-12


@compiled
def strongest_rival(points: np.ndarray, t: int, x: float) -> int:
    """The row of lowest energy, at temperature ``t``, among those at a mixing ratio other than ``x``."""
    rival = 0
    for i in range(len(points)):
        if points[i, 1 + t] < points[rival, 1 + t] and abs(points[i, 0] - x) > _SAME_MIXING_RATIO:
            rival = i
    return rival


@compiled
def lower_hull(points: np.ndarray, t: int) -> np.ndarray:
    """The rows on the lower convex hull at temperature ``t``, from x = 0 to x = 1."""
    left, right = 0, 1
    for i in range(len(points)):
        if points[i, 0] == 0 and points[i, 1 + t] < points[left, 1 + t]:
            left = i
        if points[i, 0] == 1 and points[i, 1 + t] < points[right, 1 + t]:
            right = i
    vertices = np.empty(len(points), np.int64)
    vertices[0], count = left, 1
    while vertices[count - 1] != right:
        x, energy, best = points[vertices[count - 1], 0], points[vertices[count - 1], 1 + t], right
        for i in range(len(points)):
            if points[i, 1 + t] < 0 and x + _SAME_MIXING_RATIO < points[i, 0] < 1:
                turn = (points[i, 1 + t] - energy) * (points[best, 0] - x)
                turn -= (points[best, 1 + t] - energy) * (points[i, 0] - x)
                if turn < -1e-14 or (turn < 1e-14 and points[i, 0] > points[best, 0] + _SAME_MIXING_RATIO):
                    best = i
        vertices[count] = best
        count += 1
    return vertices[:count]


@compiled
def mean_driving_force(path: np.ndarray) -> float:
    """The driving force to form a path's inner points from its ends, averaged over all orders of forming them."""
    inner = len(path) - 2
    catalan = np.ones(len(path))
    for n in range(1, len(path)):
        catalan[n] = catalan[n - 1] * (4 * n - 2) / (n + 1)
    total = 0.0
    for i in range(len(path)):
        for k in range(i + 2, len(path)):
            slope = (path[k, 1] - path[i, 1]) / (path[k, 0] - path[i, 0])
            for j in range(i + 1, k):
                depth = path[i, 1] + slope * (path[j, 0] - path[i, 0]) - path[j, 1]
                total += catalan[j - i - 1] * catalan[k - j - 1] * catalan[inner - (k - i - 1)] * depth
    return total / catalan[inner]


@compiled
def secondary_competition(vertices: np.ndarray, x: float) -> float:
    """C2: the mean driving force on both sides of the hull's point at ``x``."""
    path = np.zeros((len(vertices) + 3, 2))
    length = 1 if vertices[0, 1] < 0 else 0  # an end below zero is a vertex on the way to (0, 0)
    middle = 0
    for v in range(len(vertices)):
        if middle == 0 and vertices[v, 0] > x - _SAME_MIXING_RATIO:
            share = (x - vertices[v - 1, 0]) / (vertices[v, 0] - vertices[v - 1, 0])
            path[length, 0] = x
            path[length, 1] = vertices[v - 1, 1] + share * (vertices[v, 1] - vertices[v - 1, 1])
            middle = length
            length += 1
        if abs(vertices[v, 0] - x) > _SAME_MIXING_RATIO:
            path[length, 0], path[length, 1] = vertices[v, 0], vertices[v, 1]
            length += 1
    if vertices[-1, 1] < 0:
        path[length, 0] = 1.0
        length += 1
    return mean_driving_force(path[: middle + 1]) + mean_driving_force(path[middle:length])


@compiled
def route_metrics(points: np.ndarray, route: int) -> np.ndarray:
    """ΔG_rxn, C1 and C2 (rows) at each temperature for the reaction in row ``route``."""
    x = points[route, 0]
    metrics = np.empty((3, points.shape[1] - 1))
    for t in range(metrics.shape[1]):
        rows = lower_hull(points, t)
        vertices = np.empty((len(rows), 2))
        for v in range(len(rows)):
            vertices[v, 0], vertices[v, 1] = points[rows[v], 0], points[rows[v], 1 + t]
        metrics[0, t] = points[route, 1 + t]
        metrics[1, t] = points[route, 1 + t] - points[strongest_rival(points, t, x), 1 + t]
        metrics[2, t] = secondary_competition(vertices, x)
    return metrics
