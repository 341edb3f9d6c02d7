"""Putting a potential's energies on the reference's scale."""

import warnings

from ..crystal import Crystal
from ..errors import KilnflowError
from ..reference.table import ENERGY_SCALE

UNCORRECTED_SCALE = "MP-uncorrected"  # the Materials Project's raw GGA/GGA+U energies


def check_energy_scale(scale: str | None) -> None:
    """Refuse a potential whose energies cannot be compared with the reference's."""
    if scale not in (ENERGY_SCALE, UNCORRECTED_SCALE):
        raise KilnflowError(
            f'The potential\'s energy scale is "{scale}", so E_hull would be wrong. '
            f'Only "{ENERGY_SCALE}" and "{UNCORRECTED_SCALE}" energies can be compared with the reference.'
        )


def scale_correction(crystal: Crystal, scale: str | None) -> float:
    """What to add to a potential's energy, in eV/atom. It is 0 for CHGNet, which learnt the corrections."""
    check_energy_scale(scale)
    if scale == ENERGY_SCALE:
        return 0.0
    from pymatgen.entries.compatibility import MaterialsProject2020Compatibility
    from pymatgen.entries.computed_entries import ComputedStructureEntry

    scheme = MaterialsProject2020Compatibility(check_potcar=False)
    *others, anion = crystal.formula.elements
    hubbards = {element: u for element, u in scheme.u_settings.get(anion, {}).items() if element in others and u}
    parameters = {"run_type": "GGA+U" if hubbards else "GGA", "hubbards": hubbards}
    with warnings.catch_warnings(action="ignore"):
        adjustments = scheme.get_adjustments(ComputedStructureEntry(crystal.to_structure(), 0.0, parameters=parameters))
    return sum(adjustment.value for adjustment in adjustments) / len(crystal)
