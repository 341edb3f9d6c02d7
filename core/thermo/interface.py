"""The reactions at the interface of two precursors, and the competition among them.

Phases are rows of ``counts`` (atoms of each element) and of ``energies`` (eV per formula, one
column per temperature). Any phase is some A, plus some B, plus a remainder that A and B cannot
supply. So A + B gives P alone when P has no remainder, and P + Q when their remainders cancel.
Counts are whole numbers, which makes both tests exact and spares a linear solve per reaction.
"""

import numpy as np

from ..jit import compiled

NONE = -1  # in place of a second product
_SAME_MIXING_RATIO = 1e-12


@compiled
def split_phases(counts: np.ndarray, a: int, b: int) -> tuple[np.ndarray, float]:
    """Write ``scale`` times each phase as A, B and a remainder.

    Each row holds the amounts of A and of B, the remainder's size, and a number that stands for
    its direction: remainders cancel when these numbers are opposite.
    """
    phases, elements = counts.shape
    scale, i, j = 0.0, 0, 0
    for first in range(elements):
        for second in range(elements):
            minor = counts[a, first] * counts[b, second] - counts[a, second] * counts[b, first]
            if minor > scale:
                scale, i, j = minor, first, second
    parts = np.empty((phases, 4))
    for p in range(phases):
        of_a = counts[p, i] * counts[b, j] - counts[p, j] * counts[b, i]
        of_b = counts[a, i] * counts[p, j] - counts[a, j] * counts[p, i]
        size = 0.0
        for e in range(elements):
            size += abs(scale * counts[p, e] - of_a * counts[a, e] - of_b * counts[b, e])
        direction, weight = 0.0, 1.0
        for e in range(elements if size > 0 else 0):
            direction += weight * ((scale * counts[p, e] - of_a * counts[a, e] - of_b * counts[b, e]) / size)
            weight *= 1.2345678901234567
        parts[p, 0], parts[p, 1], parts[p, 2], parts[p, 3] = of_a, of_b, size, direction
    return parts, scale


@compiled
def balance(parts: np.ndarray, scale: float, p: int, q: int) -> tuple[float, float, float, float]:
    """The coefficients of A + B -> P + Q, or zeros if no unique balance has them all positive."""
    if q == NONE:
        cancels = parts[p, 2] == 0
        a, b, of_p, of_q = parts[p, 0], parts[p, 1], 1.0, 0.0
    else:
        cancels = parts[p, 2] > 0 and parts[p, 3] == -parts[q, 3]
        of_p, of_q = parts[q, 2], parts[p, 2]
        a, b = of_p * parts[p, 0] + of_q * parts[q, 0], of_p * parts[p, 1] + of_q * parts[q, 1]
    if cancels and a > 0 and b > 0:
        return a, b, of_p * scale, of_q * scale
    return 0.0, 0.0, 0.0, 0.0


@compiled
def pair_reactions(counts: np.ndarray, energies: np.ndarray, a: int, b: int) -> tuple[np.ndarray, np.ndarray]:
    """Every reaction of A + B: its two products, and a point of mixing ratio x and eV/atom at each temperature.

    x is the share of the atoms that come from B.
    """
    parts, scale = split_phases(counts, a, b)
    atoms_a = atoms_b = 0.0
    for e in range(counts.shape[1]):
        atoms_a, atoms_b = atoms_a + counts[a, e], atoms_b + counts[b, e]
    direction = parts[:, 3].copy()
    capacity = 0
    for p in range(len(counts)):
        capacity += 1
        for q in range(p):
            capacity += direction[p] == -direction[q]
    products = np.empty((capacity, 2), np.int64)
    points = np.empty((capacity, 1 + energies.shape[1]))
    found = 0
    for p in range(len(counts)):
        for q in range(NONE, p):
            if q != NONE and direction[p] != -direction[q]:
                continue
            of_a, of_b, of_p, of_q = balance(parts, scale, p, q)
            if of_a > 0:
                atoms = of_a * atoms_a + of_b * atoms_b
                products[found, 0], products[found, 1], points[found, 0] = p, q, of_b * atoms_b / atoms
                for t in range(energies.shape[1]):
                    made = of_p * energies[p, t] + of_q * energies[q, t]
                    points[found, 1 + t] = (made - of_a * energies[a, t] - of_b * energies[b, t]) / atoms
                found += 1
    return products[:found], points[:found]


@compiled
def lower_hull(points: np.ndarray, t: int, left: float, right: float) -> np.ndarray:
    """The vertices (x, energy) of the lower convex hull at temperature ``t``, between ends at these energies."""
    vertices = np.empty((len(points) + 2, 2))
    x, energy, count = 0.0, left, 0
    while True:
        vertices[count, 0], vertices[count, 1] = x, energy
        count += 1
        if x == 1:
            return vertices[:count]
        next_x, next_energy = 1.0, right
        for i in range(len(points)):
            if points[i, 1 + t] < 0 and points[i, 0] > x + _SAME_MIXING_RATIO:
                turn = (points[i, 1 + t] - energy) * (next_x - x) - (next_energy - energy) * (points[i, 0] - x)
                if turn < -1e-14 or (turn < 1e-14 and points[i, 0] > next_x + _SAME_MIXING_RATIO):
                    next_x, next_energy = points[i, 0], points[i, 1 + t]
        x, energy = next_x, next_energy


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
def route_metrics(points: np.ndarray, route: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """ΔG_rxn, C1 and C2 (rows) at each temperature for one of a pair's reactions.

    ``left`` and ``right`` are the lowest energies at x = 0 and x = 1, where a precursor may react with O2.
    """
    x = points[route, 0]
    metrics = np.empty((3, len(left)))
    for t in range(len(left)):
        rival = min(left[t], right[t])
        for i in range(len(points)):
            if points[i, 1 + t] < rival and abs(points[i, 0] - x) > _SAME_MIXING_RATIO:
                rival = points[i, 1 + t]
        metrics[0, t] = points[route, 1 + t]
        metrics[1, t] = points[route, 1 + t] - rival
        metrics[2, t] = secondary_competition(lower_hull(points, t, left[t], right[t]), x)
    return metrics


@compiled
def balance_routes(counts: np.ndarray, shelf: np.ndarray, target: int, by_products: np.ndarray) -> np.ndarray:
    """Every A + B -> target + by-product, as rows of A, B, the by-product and the four coefficients."""
    routes = np.empty((len(shelf) ** 2 * len(by_products) // 2, 7))
    found = 0
    for second in range(len(shelf)):
        for first in range(second):
            a, b = shelf[first], shelf[second]
            parts, scale = split_phases(counts, a, b)
            for by_product in by_products:
                coefficients = balance(parts, scale, target, by_product)
                if coefficients[0] > 0:
                    routes[found, 0], routes[found, 1], routes[found, 2] = a, b, by_product
                    for k in range(4):
                        routes[found, 3 + k] = coefficients[k]
                    found += 1
    return routes[:found]
