from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from helpers import crystal, moved, perovskite, rattled, supercell

from kilnflow.core.crystal import Crystal
from kilnflow.core.documents import Candidate
from kilnflow.core.formula import parse_formula
from kilnflow.core.generation import pair_relaxation
from kilnflow.core.generation.formulas import draw_formulas, is_smact_valid
from kilnflow.core.generation.generator import generate_structures
from kilnflow.core.generation.ions import assign_ions
from kilnflow.core.generation.packing import SpaceGroups, random_start, space_groups
from kilnflow.core.generation.search import ChargeSearch
from kilnflow.core.generation.surrogate import Surrogate
from kilnflow.core.neighbours import find_pairs
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.ground_state import find_ground_states
from kilnflow.core.relaxation.relax import relax

LA_NB_O = ("La", "Nb", "O")


def generated(texts, generator, **options):
    return list(generate_structures([Candidate(name=text, formula=text) for text in texts], generator, **options))


def test_drawn_formulas_are_new_valid_and_seeded(bundled):
    drawn = draw_formulas(LA_NB_O, bundled)
    assert len(set(drawn)) == 50
    assert all(
        is_smact_valid(f) and not bundled.get(f) and max(f.counts) <= 8 and f.chemsys == "La-Nb-O" for f in drawn
    )
    assert draw_formulas(LA_NB_O[::-1], bundled, count=10) == drawn[:10] != draw_formulas(LA_NB_O, bundled, 10, seed=1)
    small = draw_formulas(LA_NB_O, bundled, count=1000, max_coefficient=4, max_atoms=7)
    assert small and all(max(f.counts) <= 4 and f.atoms <= 7 for f in small)


def test_the_papers_formulas_are_smact_valid(paper_materials):
    assert all(is_smact_valid(parse_formula(text)) for text in paper_materials)
    assert not is_smact_valid(parse_formula("Ba2AlO8"))


def test_the_search_finds_the_papers_ba2ceo4(mp_reference, paper_materials):
    (state,) = find_ground_states(generated(["Ba2CeO4"], ChargeSearch(), max_atoms=7), relax, "MP2020", "cpu")
    energy = state.energy_per_atom - mp_reference.elemental_energy(parse_formula("Ba2CeO4"))
    assert energy == pytest.approx(paper_materials["Ba2Ce1O4"]["formation_energy_per_atom"], abs=0.003)


def test_the_search_tries_several_cell_sizes_and_follows_its_seed():
    search = ChargeSearch(effort=0.3, keep=30)
    first, _ = generated(["SrTiO3", "BaPt3O7"], search, max_atoms=15)
    assert {len(structure) for structure in first.structures} == {5, 10, 15}
    assert generated(["SrTiO3"], search, max_atoms=15) == [first] != generated(["SrTiO3"], search, max_atoms=15, seed=1)


@pytest.mark.parametrize(
    "text", ["CuInS2", "KMgF3", "Li3BN2", "NiAl3", "Si", "LiFePO4", "LaOF", "Ca(OH)2", "XeF2", "CsAu", "KNaMgAlO4"]
)
def test_the_search_takes_any_chemistry(text):
    formula = parse_formula(text)
    assert assign_ions(formula).charges @ formula.counts == pytest.approx(0, abs=1e-9)
    (candidate,) = generated([text], ChargeSearch(effort=0.05, keep=1), max_atoms=8)
    assert [structure.formula for structure in candidate.structures] == [formula]


def test_the_search_keeps_within_its_budget():
    class Counting(CHGNet):
        atoms = 0

        def evaluate(self, crystals):
            self.atoms += sum(map(len, crystals))
            return super().evaluate(crystals)

    potential = Counting()
    generated(["BaPt3O7"], ChargeSearch(effort=0.25, potential=potential))
    assert 350 < potential.atoms <= 0.25 * 2800 * 1.3


@pytest.mark.parametrize("number", [2, 12, 15, 38, 63, 139, 148, 194, 225])
def test_a_start_has_the_symmetry_of_its_group(number):
    only = SpaceGroups([space_groups().operations[0], space_groups().operations[number - 1]], np.array([0.0, 1.0]))
    lattice, frac = random_start(np.random.default_rng(0), only, np.array([2, 2, 6]), np.full((3, 3), 1.2), 250)
    start = Crystal(numbers=[38] * 2 + [22] * 2 + [8] * 6, lattice=lattice, frac_coords=frac)
    rotations, translations = only.operations[1]
    images = np.einsum("oij,aj->oai", rotations, frac) + translations[:, None]
    apart = images[:, :, None] - frac
    same_site = (np.abs(apart - apart.round()).max(axis=-1) < 0.03) & (start.numbers[:, None] == start.numbers)
    assert same_site.any(axis=-1).all()
    metric = lattice @ lattice.T
    assert np.abs(rotations.transpose(0, 2, 1) @ metric @ rotations - metric).max() < 0.01


def surrogate_energy(table, structure, state=None, gradient=None):
    pairs, kinds = find_pairs(structure, 8.0), np.array([0, 1, 2, 2, 2])
    state, gradient = np.zeros(24) if state is None else state, np.empty(24) if gradient is None else gradient
    return pair_relaxation._energy(state, pairs.atoms, pairs.vectors, kinds, table, 1.2, gradient)


@pytest.fixture
def surrogate():
    return Surrogate(assign_ions(parse_formula("SrTiO3")), np.array([38, 22, 8]))


def test_the_surrogate_learns_from_the_potential(surrogate):
    structures, rng = [rattled(perovskite(), seed, 0.15) for seed in range(40)], np.random.default_rng(0)
    evaluations = CHGNet().evaluate(structures)

    def error():
        table = surrogate.draw_table(rng)
        return np.std(
            [surrogate_energy(table, s) - e.energy for s, e in zip(structures[30:], evaluations[30:], strict=True)]
        )

    before = error()
    for structure, evaluation in zip(structures[:30], evaluations, strict=False):
        surrogate.learn(structure, evaluation)
    assert error() < before / 2


def test_the_surrogates_gradient_matches_finite_differences(surrogate):
    rng = np.random.default_rng(0)
    energy = partial(surrogate_energy, surrogate.draw_table(rng), perovskite())

    def draw():
        strain = rng.normal(size=(3, 3))
        return np.concatenate([rng.normal(size=15), (strain + strain.T).ravel()])

    state, direction, gradient = 0.05 * draw(), 2e-3 * draw(), np.empty(24)
    difference = energy(state + direction, np.empty(24)) - energy(state - direction, np.empty(24))
    energy(state, gradient)
    assert 2 * gradient @ direction == pytest.approx(difference, rel=0.02)


@dataclass
class Fixed:
    structures: list

    def generate(self, requests):
        return (self.structures for _ in requests)


def test_whatever_a_generator_returns_is_checked_and_counted():
    good, huge = perovskite(), crystal("Sr Ti O O O", np.diag([3, 3, 70]), perovskite().frac_coords)
    proposals = [
        good,
        supercell(good, 2, 1, 1),
        moved(good, 1, [0.3, 0, 0]),
        perovskite("Ba"),
        huge,
        supercell(good, 3, 2, 1),
    ]
    found, empty, too_large = generated(["SrTiO3", "MgO", "Sr9Ti8O25"], Fixed(proposals))
    assert found.search.model_dump() == {"generated": 6, "off_target": 1, "rejected": 2, "duplicate": 1, "kept": 2}
    assert (empty.status, too_large.status) == ("no_structure", "unsupported")
