from dataclasses import dataclass, field
from itertools import count, islice

import ase.io
import numpy as np
import pytest
from ase.filters import FrechetCellFilter
from chgnet.model import CHGNet as StockCHGNet
from chgnet.model import StructOptimizer
from helpers import ROOT, crystal, moved, perovskite, rattled, rattled_oxides, rock_salt, supercell

from kilnflow.core.crystal import Crystal
from kilnflow.core.documents import Candidate, Relaxation
from kilnflow.core.parallel import available_cores
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.chgnet.batched import BatchedNetwork
from kilnflow.core.relaxation.ground_state import find_ground_states
from kilnflow.core.relaxation.relax import relax

pytestmark = pytest.mark.filterwarnings("ignore:Converting a tensor", "ignore:logm result")


@dataclass
class InBatches(CHGNet):
    """Takes the relaxer down its GPU path, with a device that holds only so many atoms."""

    atoms: int = 50
    capacity: int = 10_000
    network: object = None
    batches: list = field(default_factory=list)

    @property
    def batch_atoms(self):
        return self.atoms

    def evaluate(self, crystals):
        if sum(map(len, crystals)) > self.capacity:
            raise MemoryError
        self.batches.append(sum(map(len, crystals)))
        return self.network.evaluate(crystals) if self.network else super().evaluate(crystals)


def energies(results):
    return np.array([result.energy_per_atom for result in results])


@pytest.fixture(scope="module")
def stock():
    return StructOptimizer(StockCHGNet.load(model_name="0.3.0", use_device="cpu", verbose=False), use_device="cpu")


def test_energies_match_stock_and_stock_finds_them_converged(stock):
    starts = rattled_oxides(3)
    for start, result in zip(starts, relax(starts), strict=True):
        expected = stock.relax(start.to_structure(), verbose=False)["trajectory"].energies[-1] / len(start)
        assert result.status == "converged"
        assert result.energy_per_atom == pytest.approx(expected, abs=0.004)
        atoms = result.structure.to_atoms()
        atoms.calc = stock.calculator
        assert np.linalg.norm(FrechetCellFilter(atoms).get_forces(), axis=1).max() == pytest.approx(
            result.max_force, abs=1e-3
        )
        assert result.max_force < 0.1
        assert atoms.get_potential_energy() / len(atoms) == pytest.approx(result.energy_per_atom, abs=1e-5)


def test_results_do_not_depend_on_order_or_batch():
    starts = rattled_oxides(32)
    alone = energies(relax(starts))
    assert (energies(relax(starts, InBatches(atoms=40))) == alone).all()
    assert (energies(relax(starts[::-1], InBatches(atoms=120)))[::-1] == alone).all()
    assert energies(relax(starts[:3], InBatches(network=BatchedNetwork("0.3.0", "cpu")))) == pytest.approx(
        alone[:3], abs=1e-4
    )


def test_finished_structures_are_replaced_from_the_queue():
    potential = InBatches(atoms=20)
    results = list(relax([rattled(perovskite(), seed) for seed in range(24)], potential))
    assert len({result.steps for result in results}) > 1
    assert potential.batches == sorted(potential.batches, reverse=True) and potential.batches[0] == 20


def test_running_out_of_memory_shrinks_the_batch():
    starts = [perovskite()] * 20 + [supercell(perovskite(), 3, 3, 3)] + [perovskite()] * 20
    results = list(relax(starts, InBatches(atoms=1000, capacity=100)))
    assert [result.status for result in results] == ["converged"] * 20 + ["unsupported"] + ["converged"] * 20
    assert "135 atoms is too large" in results[20].reason


@pytest.mark.parametrize("potential", [CHGNet(), InBatches()])
def test_an_endless_input_streams(potential):
    drawn = count()
    assert len(list(islice(relax((rock_salt() for _ in drawn), potential), 5))) == 5
    assert next(drawn) < 100 * available_cores()


@pytest.mark.parametrize(
    ("bad", "status", "words"),
    [
        (crystal("Mg O", 15, [[0, 0, 0], [0.5, 0.5, 0.5]]), "unphysical", "volume"),
        (crystal("Mg O O", 13, [[0, 0, 0], [0.14, 0, 0], [0.5, 0.5, 0.5]]), "unphysical", "site 3 has no neighbour"),
        (moved(perovskite(), 2, [0, -1.97, 1.87]), "unphysical", "O and O are only 0.10 Å"),
        (perovskite(edge=1.5), "unphysical", "volume"),
        (crystal("Cu", np.diag([0.01, 40, 40]), [[0, 0, 0]]), "unphysical", "edge"),
        (crystal("Cu", 2.5, [[0, np.nan, 0]]), "unphysical", "not finite"),
        (perovskite("Am", "Al"), "unsupported", "Am"),
        (perovskite("Sr", "Po"), "unsupported", "Po"),
        (supercell(perovskite(), 6, 6, 6), "unsupported", "1080 atoms"),
    ],
)
def test_a_bad_structure_has_a_reason_and_spares_its_batch(bad, status, words):
    caesium = crystal("Cs Cs", 6.1, [[0, 0, 0], [0.5, 0.5, 0.5]])
    before, result, after = relax([rock_salt(), bad, caesium], InBatches())
    assert (result.status, result.energy_per_atom) == (status, None) and words in result.reason
    assert before.status == after.status == "converged"


def test_a_rough_surface_on_which_unchecked_steps_never_settle():
    (result,) = relax(
        [Crystal.from_atoms(ase.io.read(ROOT / "tests" / "data" / "rough_selenide.extxyz"))], max_steps=100
    )
    assert result.status == "converged"


def test_the_step_limit_gives_unconverged():
    (result,) = relax([moved(perovskite(), 1, [0.3, 0.2, 0.1])], max_steps=2)
    assert (result.status, result.steps) == ("unconverged", 2) and result.max_force > 0.1


def test_only_a_converged_structure_is_a_ground_state():
    def outcome(status, energy):
        return Relaxation(structure=rock_salt(), status=status, energy_per_atom=energy)

    outcomes = [
        outcome("unconverged", -9),
        outcome("converged", -5),
        outcome("converged", -6),
        outcome("unconverged", -7),
    ]
    candidates = [Candidate(name="x", formula="MgO", structures=[rock_salt()] * n) for n in (3, 1)]
    first, second = find_ground_states(candidates, lambda crystals: iter(outcomes), "MP2020", "cpu")
    assert (first.status, first.energy_per_atom, first.space_group) == ("ok", -6, "Fm-3m")
    assert (second.status, second.energy_per_atom) == ("unconverged", None)


@pytest.mark.parametrize("basis", [[[0, 1, 0], [1, 0, 0], [0, 0, 1]], [[1, 40, -13], [0, 1, 25], [0, 0, 1]]])
def test_left_handed_and_skewed_cells_relax_like_the_plain_one(basis):
    plain = rattled(perovskite(), 5)
    other = Crystal(
        numbers=plain.numbers, lattice=basis @ plain.lattice, frac_coords=plain.frac_coords @ np.linalg.inv(basis)
    )
    expected, result = relax([plain, other])
    assert result.energy_per_atom == pytest.approx(expected.energy_per_atom, abs=1e-5)
    assert result.structure.volume_per_atom == pytest.approx(expected.structure.volume_per_atom, abs=1e-3)
    assert np.linalg.det(result.structure.lattice) > 0


def test_one_atom_and_500_atom_cells():
    copper, large = relax(
        [crystal("Cu", 1.95 * (1 - np.eye(3)), [[0, 0, 0]]), rattled(supercell(perovskite(), 5, 5, 4), 0, 0.02)]
    )
    assert copper.status == large.status == "converged"
    assert copper.structure.volume_per_atom == pytest.approx(11.9, abs=0.4)
    assert large.energy_per_atom == pytest.approx(next(relax([perovskite()])).energy_per_atom, abs=0.005)


def test_cores_follow_the_scheduler(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert available_cores() == 1
    monkeypatch.setenv("KILNFLOW_CORES", "3")
    assert available_cores() == 3
