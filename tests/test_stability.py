import numpy as np
import pytest
from helpers import perovskite, rock_salt
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram
from pymatgen.core import Composition

from kilnflow.core.documents import GroundState
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import Formula, parse_formula
from kilnflow.core.reference import Phase, Reference
from kilnflow.core.thermo.corrections import UNCORRECTED_SCALE, scale_correction
from kilnflow.core.thermo.stability import assess_stability


def stability(formula, energy, reference, **more):
    state = GroundState(name="x", formula=str(formula), formation_energy_per_atom=energy, volume_per_atom=10, **more)
    return assess_stability(state, reference)


def entry(formula, energy):
    return PDEntry(Composition(formula.amounts), energy * formula.atoms)


@pytest.mark.parametrize("system", ["Mn-O", "La-Nb-O", "Cu-In-S", "Li-Fe-P-O", "Mg-Co-Ni-Zn-O"])
def test_hull_matches_pymatgen(bundled, system):
    elements, rng = system.split("-"), np.random.default_rng(0)
    phases = bundled.phases_within(elements)
    diagram = PhaseDiagram([entry(phase.formula, phase.formation_energy_per_atom) for phase in phases])
    drawn = [Formula.from_amounts(dict(zip(elements, rng.integers(1, 9, 5).tolist(), strict=False))) for _ in range(40)]
    for formula in drawn + [phase.formula for phase in phases[::3]]:
        energy = rng.uniform(-3, 0)
        products, distance = diagram.get_decomp_and_e_above_hull(entry(formula, energy), allow_negative=True)
        ours = stability(formula, energy, bundled)
        assert ours.decomposition_energy == pytest.approx(distance, abs=1e-8)
        assert ours.energy_above_hull == pytest.approx(max(0, distance), abs=1e-8)
        assert {product.formula: product.atom_fraction for product in ours.decomposition} == pytest.approx(
            {str(parse_formula(e.composition.formula)): share for e, share in products.items() if share > 1e-8}
        )


@pytest.fixture
def magnesia():
    rows = [("Mg", 0.0, "mp-1"), ("O2", 0.0, "mp-2"), ("MgO", -3.0, "mp-3")]
    return Reference.from_phases(Phase(parse_formula(f), energy, 10.0, material_id=i) for f, energy, i in rows)


def test_a_candidate_below_the_hull(magnesia):
    result = stability("MgO2", -2.1, magnesia)
    assert (result.energy_above_hull, result.decomposition_energy) == pytest.approx((0, -0.1))
    products = [(product.material_id, product.atom_fraction) for product in result.decomposition]
    assert products == [("mp-3", pytest.approx(2 / 3)), ("mp-2", pytest.approx(1 / 3))]


def test_a_known_phase_does_not_compete_with_itself(magnesia):
    assert stability("MgO", -3.0, magnesia, source="reference").decomposition_energy == pytest.approx(-3.0)
    assert stability("MgO", -2.9, magnesia).energy_above_hull == pytest.approx(0.1)


def test_a_missing_element_is_a_reason(magnesia):
    result = stability("YbMgO2", -3.0, magnesia)
    assert (result.status, result.energy_above_hull) == ("unsupported", None)
    assert "elemental Yb" in result.reason


@pytest.mark.parametrize(("structure", "correction"), [(rock_salt(), -0.3435), (perovskite("La", "Fe"), -0.8634)])
def test_only_uncorrected_energies_are_corrected(structure, correction):
    assert scale_correction(structure, "MP2020") == 0
    assert scale_correction(structure, UNCORRECTED_SCALE) == pytest.approx(correction, abs=1e-4)
    with pytest.raises(KilnflowError, match="r2SCAN"):
        scale_correction(structure, "r2SCAN")
