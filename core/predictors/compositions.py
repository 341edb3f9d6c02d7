"""Formulas and the properties of their elements as arrays, for models of composition."""

import warnings
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from pymatgen.core import Element

from ..formula import ATOMIC_NUMBERS, Formula

PROPERTIES = ("number", "mendeleev", "electronegativity", "radius", "group", "row", "ionisation", "lowest", "highest")
_GROUP, _ROW, _LOWEST, _HIGHEST = map(PROPERTIES.index, ("group", "row", "lowest", "highest"))
HEAVIEST_ELEMENT = 94  # in `atomic_fractions`
WIDTH = 6  # the least of a `Table`; any more elements count only in means


@cache
def element_properties() -> np.ndarray:
    """Row Z holds that element's `PROPERTIES`, the last two being oxidation states. What is not known is zero."""
    table = np.zeros((len(ATOMIC_NUMBERS) + 1, len(PROPERTIES)), np.float32)
    with warnings.catch_warnings(action="ignore"):
        for element in map(Element, ATOMIC_NUMBERS):
            states = element.icsd_oxidation_states or element.common_oxidation_states or (0,)
            group = 3 if element.is_lanthanoid or element.is_actinoid else element.group
            values = element.mendeleev_no, element.X, element.atomic_radius, group, element.row
            table[element.Z] = [
                element.Z,
                *(v or 0 for v in values),
                element.ionization_energy or 0,
                min(states),
                max(states),
            ]
    return np.nan_to_num(table)


class Table(NamedTuple):
    """Each formula's atomic numbers and counts, most electropositive first, filled up with zeros."""

    numbers: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, formulas: Sequence[Formula]) -> "Table":
        elements, amounts = zip(*formulas, strict=True)
        sizes = np.fromiter(map(len, elements), int)
        present = np.arange(max(WIDTH, sizes.max())) < sizes[:, None]
        numbers, counts = np.zeros((2, *present.shape), np.int64)
        numbers[present] = np.fromiter(map(ATOMIC_NUMBERS.__getitem__, chain.from_iterable(elements)), int)
        counts[present] = np.fromiter(chain.from_iterable(amounts), int)
        return cls(numbers, counts)

    def take(self, rows: np.ndarray) -> "Table":
        return Table(self.numbers[rows], self.counts[rows])


def atomic_fractions(formulas: Sequence[Formula]) -> np.ndarray:
    """One row per formula, with the fraction of element Z in column Z - 1."""
    numbers, counts = Table.of(formulas)
    fractions = np.zeros((len(formulas), HEAVIEST_ELEMENT + 1))
    np.put_along_axis(fractions, numbers, counts / counts.sum(axis=1, keepdims=True), axis=1)
    return fractions[:, 1:]


def chemistry_features(table: Table) -> np.ndarray:
    """Amounts; the elements' properties, summed up and for a few singled out; and counts of charge and electrons."""
    numbers, counts = table
    present, atoms = numbers > 0, counts.sum(axis=1, keepdims=True)
    size, fractions = present.sum(axis=1, keepdims=True), (counts / atoms).astype(np.float32)
    values = element_properties()[numbers]
    means = np.einsum("fe,fep->fp", fractions, values)
    spreads = np.einsum("fe,fep->fp", fractions, abs(values - means[:, None]))
    lows, highs = np.where(present[..., None], values, np.inf).min(axis=1), values.max(axis=1)
    ends = np.hstack(
        [0 * size, np.minimum(size - 1, 1), np.maximum(size - 2, 0), size - 1, counts.argmax(axis=1)[:, None]]
    )
    singled_out = np.take_along_axis(np.dstack([values[..., : _ROW + 1], fractions]), ends[..., None], axis=1)
    anion = np.arange(numbers.shape[1]) == size - 1
    charges = [
        (fractions * np.where(anion, values[..., _LOWEST], values[..., k])).sum(axis=1) for k in (_LOWEST, _HIGHEST)
    ]
    electrons = (counts * np.where(values[..., _GROUP] > 12, values[..., _GROUP] - 10, values[..., _GROUP])).sum(axis=1)
    largest = -np.sort(-counts, axis=1)[:, :4]
    columns = [size, atoms, largest, means, spreads, lows, highs, singled_out.reshape(len(size), -1), *charges]
    return np.column_stack([*columns, electrons, electrons % 2, electrons / atoms[:, 0]]).astype(np.float32)
