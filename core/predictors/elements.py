"""Formulas and the properties of their elements as arrays, for models of composition."""

import warnings
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np
from pymatgen.core import Element

from ..formula import ATOMIC_NUMBERS, Formula

PROPERTIES = ("number", "mendeleev", "electronegativity", "radius", "group", "row", "ionisation", "lowest", "highest")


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


def padded(formulas: Sequence[Formula], width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each formula's atomic numbers and counts, most electropositive first, filled up with zeros."""
    elements, amounts = zip(*formulas, strict=True)
    present = np.arange(width) < np.fromiter(map(len, elements), int)[:, None]
    numbers, counts = np.zeros(present.shape, np.int64), np.zeros(present.shape, np.int64)
    numbers[present] = np.fromiter(map(ATOMIC_NUMBERS.__getitem__, chain.from_iterable(elements)), int)
    counts[present] = np.fromiter(chain.from_iterable(amounts), int)
    return numbers, counts
