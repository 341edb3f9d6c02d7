"""Balancing every reaction of two or three reactants at once.

Phases are rows of ``counts``, their atoms of each element. Any phase is some of each reactant plus a
remainder that the reactants cannot supply. So they give P alone when P has no remainder, and P + Q when
those two remainders cancel. Counts are whole numbers, which makes both tests exact and spares a linear
solve per reaction.

A reaction is a row of five ``phases``, which are three reactants and two products, and five ``amounts``.
"""

import numpy as np

from ..jit import compiled

NONE = -1  # in place of a third reactant or a second product


@compiled
def split_phases(counts: np.ndarray, reactants: np.ndarray) -> tuple[np.ndarray, float]:
    """Write ``scale`` times each phase as the reactants and a remainder, by Bareiss's elimination.

    Each row holds the three reactants' amounts, the remainder's size, and a number that stands for its
    direction: remainders cancel when these numbers are opposite. ``scale`` is 0 for dependent reactants.
    """
    phases, elements = counts.shape
    rows, pivot_row = np.zeros((phases, 5 + elements)), np.empty(5 + elements)
    for p in range(phases):
        for e in range(elements):
            rows[p, 5 + e] = counts[p, e]
    scale = 1.0
    for slot in range(2 if reactants[2] == NONE else 3):
        column = 5
        for k in range(5 + elements):
            pivot_row[k] = rows[reactants[slot], k]
            column = k if k > 5 and abs(pivot_row[k]) > abs(pivot_row[column]) else column
        if pivot_row[column] == 0:
            return rows, 0.0
        pivot, sign = abs(pivot_row[column]), np.sign(pivot_row[column])
        for p in range(phases):
            share = sign * rows[p, column]
            for k in range(5 + elements):
                rows[p, k] = (pivot * rows[p, k] - share * pivot_row[k]) / scale
            rows[p, slot] = share
        scale = pivot
    for p in range(phases):
        for e in range(elements):
            rows[p, 3] += abs(rows[p, 5 + e])
        for e in range(elements if rows[p, 3] > 0 else 0):
            rows[p, 4] = rows[p, 4] * 1.2345678901234567 + rows[p, 5 + e] / rows[p, 3]
    return rows, scale


@compiled
def balance(parts: np.ndarray, scale: float, open_system: bool, p: int, q: int, amounts: np.ndarray) -> bool:
    """Fill in the ``amounts`` that give P + Q. Returns whether that balance is unique, with all of them positive."""
    if q == NONE:
        cancels, of_p, of_q = parts[p, 3] == 0, 1.0, 0.0
    else:
        cancels, of_p, of_q = parts[p, 3] > 0 and parts[p, 4] == -parts[q, 4], parts[q, 3], parts[p, 3]
    for slot in range(3):
        amounts[slot] = of_p * parts[p, slot] + of_q * parts[q, slot]
    amounts[3], amounts[4] = of_p * scale, of_q * scale
    return cancels and amounts[0] > 0 and amounts[1] > 0 and amounts[3] > 0 and (amounts[2] > 0 or not open_system)


@compiled
def all_reactions(
    counts: np.ndarray, energies: np.ndarray, reactants: np.ndarray, a: int, b: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The phases, amounts and interface points of every reaction of the reactants.

    ``energies`` are in eV per formula. A point's x is B's share of the atoms that come from A and B.
    """
    parts, scale = split_phases(counts, reactants)
    direction, capacity = parts[:, 4].copy(), len(counts)
    for p in range(len(counts)):
        for q in range(p):
            capacity += direction[p] == -direction[q] and direction[p] != 0
    phases, amounts = np.empty((capacity + 1, 5), np.int64), np.empty((capacity + 1, 5))
    points = np.empty((capacity + 1, 1 + energies.shape[1]))
    found = 0
    for p in range(len(counts)):
        for q in range(NONE, p):
            if (q == NONE or direction[p] == -direction[q]) and balance(
                parts, scale, reactants[2] != NONE, p, q, amounts[found]
            ):
                phases[found, 3], phases[found, 4] = p, q
                atoms = from_a = from_b = 0.0
                for slot in range(3):
                    phases[found, slot], supplied = reactants[slot], 0.0
                    for e in range(counts.shape[1]):
                        supplied += amounts[found, slot] * counts[reactants[slot], e]
                    atoms += supplied
                    from_a += supplied if reactants[slot] == a else 0.0
                    from_b += supplied if reactants[slot] == b else 0.0
                points[found, 0] = from_b / (from_a + from_b)
                for t in range(energies.shape[1]):
                    change = amounts[found, 3] * energies[p, t] + amounts[found, 4] * energies[q, t]
                    for slot in range(3):
                        change -= amounts[found, slot] * energies[reactants[slot], t]
                    points[found, 1 + t] = change / atoms
                found += 1
    return phases[:found], amounts[:found], points[:found]


@compiled
def productive_pairs(counts: np.ndarray, shelf: np.ndarray, third: int, products: np.ndarray) -> np.ndarray:
    """Which pairs of the shelf, with ``third``, give ``products[0]``, alone or with one of the other ``products``."""
    few, amounts = np.empty((3 + len(products), counts.shape[1])), np.empty(5)
    reactants, productive = np.arange(3), np.zeros((len(shelf), len(shelf)), np.bool_)
    reactants[2] = NONE if third == NONE else 2
    for second in range(len(shelf)):
        for first in range(second):
            for e in range(counts.shape[1]):
                few[0, e], few[1, e], few[2, e] = counts[shelf[first], e], counts[shelf[second], e], counts[third, e]
                for k in range(len(products)):
                    few[3 + k, e] = counts[products[k], e]
            parts, scale = split_phases(few, reactants)
            for k in range(len(products)):
                productive[first, second] |= balance(parts, scale, third != NONE, 3, 3 + k if k else NONE, amounts)
    return productive
