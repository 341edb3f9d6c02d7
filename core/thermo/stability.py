"""A candidate's place on the phase diagram."""

from ..documents import DecompositionProduct, GroundState, Stability
from ..errors import KilnflowError
from ..formula import parse_formula
from ..reference import Reference
from .corrections import scale_correction
from .hull import hull_of


def assess_stability(state: GroundState, reference: Reference) -> Stability:
    """E_hull and the decomposition products of a candidate, against the known phases only.

    A phase taken from the reference does not compete with itself.
    """
    if state.status != "ok" or state.formula is None:
        return Stability(**state.carried())
    formula = parse_formula(state.formula)
    try:
        reference.check_elements(formula.elements)
    except KilnflowError as error:
        return Stability(**state.carried(status="unsupported", reason=str(error)))

    formation_energy, difference = state.formation_energy_per_atom, None
    if formation_energy is None:
        assert state.energy_per_atom is not None and state.structure is not None
        energy = state.energy_per_atom + scale_correction(state.structure, state.energy_scale)
        formation_energy = energy - reference.elemental_energy(formula)
        if state.second_opinion_energy_per_atom is not None:
            difference = state.second_opinion_energy_per_atom - energy

    hull = hull_of(reference, formula.elements)
    if state.source == "reference":
        hull = hull.without(formula)
    hull_energy, products = hull.decompose(formula)
    return Stability(
        **state.carried(),
        formation_energy_per_atom=formation_energy,
        volume_per_atom=state.volume_per_atom,
        energy_above_hull=max(0.0, formation_energy - hull_energy),
        decomposition_energy=formation_energy - hull_energy,
        second_opinion_difference=difference,
        decomposition=[
            DecompositionProduct(formula=str(phase.formula), material_id=phase.material_id, atom_fraction=share)
            for phase, share in products
        ],
    )
