"""A crystal as CHGNet sees it, and the way back from that view to forces."""

from typing import NamedTuple

import numpy as np

from ...crystal import Crystal
from ...jit import compiled
from ...neighbours import search_pairs
from .weights import BOND_CUTOFF, COSINE_SHRINK


class Graph(NamedTuple):
    """Pairs within the atom cutoff, of which the first ``bonds`` are within the bond cutoff.

    A row of ``edges`` is a pair in one direction: centre, pair, neighbour and 0 (the row of the bias).
    A row of ``triplets`` is two bonds at one atom, in either order: first bond, second bond, its own
    index and the centre. Both list what a `GatedLayer` takes in, in its order.
    """

    edges: np.ndarray
    triplets: np.ndarray
    distances: np.ndarray  # Å, per pair
    angles: np.ndarray  # radians, per triplet
    directions: np.ndarray  # unit vectors, per edge
    triplet_edges: np.ndarray
    bonds: int


def build_graph(crystal: Crystal, cutoff: float) -> Graph:
    return Graph(*_build(len(crystal), *search_pairs(crystal.lattice, crystal.positions, cutoff)))


def forces_and_virial(
    graph: Graph, atoms: int, by_distance: np.ndarray, by_angle: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the energy's derivatives by each distance and angle."""
    return _chain_rule(
        atoms, graph.edges, graph.distances, graph.directions, graph.triplet_edges, by_distance, by_angle
    )


@compiled
def _build(atoms: int, pairs: np.ndarray, vectors: np.ndarray, lengths: np.ndarray) -> tuple:
    degree = np.zeros(atoms, np.int64)
    bonds = 0
    for pair in range(len(pairs)):
        if lengths[pair] < BOND_CUTOFF:
            bonds += 1
            degree[pairs[pair, 0]] += 1
            degree[pairs[pair, 1]] += 1
    most = count = 0
    for atom in range(atoms):
        most, count = max(most, degree[atom]), count + degree[atom] * (degree[atom] - 1)
        degree[atom] = 0

    edges, directions = np.zeros((2 * len(pairs), 4), np.int32), np.empty((2 * len(pairs), 3))
    distances, bonds_at = np.empty(len(pairs)), np.empty((atoms, most), np.int32)
    next_bond, next_other = 0, bonds
    for pair in range(len(pairs)):
        if lengths[pair] < BOND_CUTOFF:
            row, next_bond = next_bond, next_bond + 1
        else:
            row, next_other = next_other, next_other + 1
        distances[row] = lengths[pair]
        for flip in range(2):
            edge, centre = 2 * row + flip, pairs[pair, flip]
            edges[edge, 0], edges[edge, 1], edges[edge, 2] = centre, row, pairs[pair, 1 - flip]
            for x in range(3):
                directions[edge, x] = (1 - 2 * flip) * vectors[pair, x] / lengths[pair]
            if row < bonds:
                bonds_at[centre, degree[centre]] = edge
                degree[centre] += 1

    triplets, triplet_edges, angles = (
        np.empty((count, 4), np.int32),
        np.empty((count, 2), np.int32),
        np.empty(count),
    )
    row = 0
    for atom in range(atoms):
        for i in range(degree[atom]):
            for j in range(i):
                angle = np.arccos(COSINE_SHRINK * _cosine(directions, bonds_at[atom, i], bonds_at[atom, j]))
                for first, second in (
                    (bonds_at[atom, i], bonds_at[atom, j]),
                    (bonds_at[atom, j], bonds_at[atom, i]),
                ):
                    triplets[row, 0], triplets[row, 1], triplets[row, 2], triplets[row, 3] = (
                        first // 2,
                        second // 2,
                        row,
                        atom,
                    )
                    triplet_edges[row, 0], triplet_edges[row, 1], angles[row] = first, second, angle
                    row += 1
    return edges, triplets, distances, angles, directions, triplet_edges, bonds


@compiled
def _cosine(directions: np.ndarray, a: int, b: int) -> float:
    return (
        directions[a, 0] * directions[b, 0] + directions[a, 1] * directions[b, 1] + directions[a, 2] * directions[b, 2]
    )


@compiled
def _chain_rule(
    atoms: int,
    edges: np.ndarray,
    distances: np.ndarray,
    directions: np.ndarray,
    triplet_edges: np.ndarray,
    by_distance: np.ndarray,
    by_angle: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    by_vector = np.zeros((len(edges), 3))
    for row in range(0, len(triplet_edges), 2):  # the next row is the same angle in the other order
        a, b = triplet_edges[row, 0], triplet_edges[row, 1]
        cosine = _cosine(directions, a, b)
        by_cosine = -(by_angle[row] + by_angle[row + 1]) * COSINE_SHRINK / np.sqrt(1 - (COSINE_SHRINK * cosine) ** 2)
        for x in range(3):
            by_vector[a, x] += by_cosine * (directions[b, x] - cosine * directions[a, x]) / distances[a // 2]
            by_vector[b, x] += by_cosine * (directions[a, x] - cosine * directions[b, x]) / distances[b // 2]
    forces, virial = np.zeros((atoms, 3)), np.zeros((3, 3))
    for pair in range(len(distances)):
        edge = 2 * pair
        for x in range(3):
            pull = by_distance[pair] * directions[edge, x] + by_vector[edge, x] - by_vector[edge + 1, x]
            forces[edges[edge, 0], x] += pull
            forces[edges[edge, 2], x] -= pull
            for y in range(3):
                virial[x, y] += pull * distances[pair] * directions[edge, y]
    return forces, virial
