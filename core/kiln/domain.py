"""The compositions that `kiln` is for."""

from collections.abc import Collection
from functools import lru_cache

from ..formula import ATOMIC_NUMBERS, chemsys
from ..predictors.domains import NOT_IN_MATERIALS_PROJECT
from ..reference import Reference

# Elements that sit beside oxygen as anions or molecules, or that form no oxide.
_NOT_CATIONS = {"H", "C", "N", "O", "F", "Cl", "Br", "I", "He", "Ne", "Ar", "Kr", "Xe"}
_NO_FREE_ENERGY = {"Ac", "Pa", "Pm"}
CATIONS = frozenset(ATOMIC_NUMBERS.keys() - _NOT_CATIONS - _NO_FREE_ENERGY - NOT_IN_MATERIALS_PROJECT)
HALOGENS = frozenset({"Cl", "Br", "I"})  # the features take O to be the most electronegative element


def is_kiln_system(elements: Collection[str]) -> bool:
    """Whether these are oxygen and two or three of `CATIONS`, or else one of those and one of `HALOGENS`."""
    if len(elements) == 3 and len(HALOGENS.intersection(elements)) == 1:
        return set(elements) - CATIONS - HALOGENS == {"O"}
    return 3 <= len(elements) <= 4 and set(elements) - CATIONS == {"O"}


@lru_cache(maxsize=4)
def known_ternary_systems(reference: Reference) -> list[str]:
    """Those of `is_kiln_system` in which the reference has a phase, and each of the elements."""
    ternaries = (system for system in reference.systems if len(system) == 3 and is_kiln_system(system))
    return [chemsys(system) for system in ternaries if all(map(reference.phases_of, system))]
