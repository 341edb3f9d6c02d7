import numpy as np
import pytest
import torch
from ase.units import GPa
from chgnet.model import CHGNet as StockCHGNet
from helpers import crystal, perovskite, rattled, rattled_oxides, rock_salt, supercell
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnflow.core.crystal import Crystal
from kilnflow.core.device import resolve_device
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import SYMBOLS, parse_formula
from kilnflow.core.neighbours import find_pairs
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.chgnet.batched import BatchedNetwork
from kilnflow.core.relaxation.chgnet.weights import arrange

pytestmark = pytest.mark.filterwarnings("ignore:Converting a tensor")

SHEAR = np.array([[1, 7, -4], [0, 1, 9], [0, 0, 1]])


@pytest.fixture(scope="module", params=["0.3.0", "0.2.0"])
def stock(request):
    return StockCHGNet.load(model_name=request.param, use_device="cpu", verbose=False)


def assert_matches_stock(crystals, stock):
    # 0.2.0 has no layer norms, so its features and their rounding errors are larger.
    energy_tolerance = {"0.3.0": 1e-5, "0.2.0": 5e-5}[stock.version]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    paths = CHGNet(stock.version).evaluate(crystals), BatchedNetwork(stock.version, device).evaluate(crystals)
    # In one batch, as in training: stock 0.2.0 leaves out a bias when a whole batch has no angles.
    predictions = stock.predict_structure(
        [c.right_handed().to_structure() for c in crystals], task="efs", batch_size=99
    )
    for structure, expected, *evaluations in zip(crystals, predictions, *paths, strict=True):
        for ours in evaluations:
            assert ours.energy / len(structure) == pytest.approx(expected["e"], abs=energy_tolerance)
            assert ours.forces == pytest.approx(expected["f"], abs=1e-3)
            virial_per_atom = expected["s"] * GPa * structure.volume_per_atom
            assert ours.virial / len(structure) == pytest.approx(virial_per_atom, abs=1e-3)


def test_single_points_match_stock(stock):
    base = rattled(perovskite(), 1)
    awkward = [
        perovskite(),  # angles of exactly 180°
        crystal("Cu", 1.8 * (1 - np.eye(3)), [[0, 0, 0]]),  # bonded only to its own images
        crystal("Cs Cs", 5.6, [[0, 0, 0], [0.5, 0.5, 0.52]]),  # no angles
        Crystal(numbers=base.numbers, lattice=base.lattice[[1, 0, 2]], frac_coords=base.frac_coords[:, [1, 0, 2]]),
        Crystal(
            numbers=base.numbers,
            lattice=SHEAR.T[::-1, ::-1] @ base.lattice,
            frac_coords=base.frac_coords @ np.linalg.inv(SHEAR.T[::-1, ::-1]) % 1,
        ),
        rattled(supercell(rock_salt("Li", "H", 4.0), 2, 1, 1), 2),
    ]
    assert_matches_stock(rattled_oxides(5) + awkward, stock)


def test_single_points_match_stock_across_the_periodic_table(stock, mp_structures):
    small = [structure for structure in mp_structures if len(structure) <= 16 and structure.volume_per_atom < 40]
    assert_matches_stock([rattled(structure, seed, 0.08) for seed, structure in enumerate(small[::14])], stock)


def test_a_500_atom_cell_is_its_unit_cell_repeated():
    unit = rattled(perovskite(), 3)
    small, large = CHGNet().evaluate([unit, supercell(unit, 5, 5, 4)])
    assert large.energy / 500 == pytest.approx(small.energy / 5, abs=1e-5)
    assert large.forces == pytest.approx(np.tile(small.forces, (100, 1)), abs=1e-4)


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.integers(1, 6), st.floats(1.0, 7.0))
def test_neighbours_match_pymatgen(seed, atoms, cutoff):
    rng = np.random.default_rng(seed)
    lattice = np.diag(rng.uniform(2, 8, 3) * rng.choice([-1, 1], 3)) + np.triu(rng.normal(0, 3, (3, 3)), 1)
    structure = Crystal(numbers=[8] * atoms, lattice=lattice, frac_coords=rng.uniform(-2, 2, (atoms, 3)))
    expected = structure.to_structure().get_neighbor_list(cutoff)[3]
    assert np.sort(np.repeat(find_pairs(structure, cutoff).distances, 2)) == pytest.approx(np.sort(expected))


def test_the_domain_is_the_elements_that_were_fitted():
    unfitted = {
        SYMBOLS[z] for z in range(81, 95) if arrange("0.3.0").element_energies[z - 1] > -0.5
    }  # metals sit far lower
    refused = {SYMBOLS[z] for z in range(1, 96) if CHGNet().outside_domain(parse_formula(SYMBOLS[z]))}
    assert refused == unfitted | {"Am"}


def test_torchs_out_of_memory_is_the_one_that_the_relaxer_handles(monkeypatch):
    def exhausted(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch, "addmm", exhausted)
    with pytest.raises(MemoryError):
        BatchedNetwork("0.3.0", "cpu").evaluate([perovskite()])


def test_cuda_is_refused_where_none_is_visible(monkeypatch):
    monkeypatch.setattr("kilnflow.core.device._has_cuda", lambda: False)
    assert resolve_device() == "cpu"
    monkeypatch.setenv("KILNFLOW_DEVICE", "cuda")
    with pytest.raises(KilnflowError, match="sees no GPU"):
        resolve_device()


def test_auto_takes_the_first_visible_gpu(monkeypatch):
    monkeypatch.setattr("kilnflow.core.device._has_cuda", lambda: True)
    assert resolve_device() == "cuda:0"
    monkeypatch.setenv("KILNFLOW_DEVICE", "cpu")
    assert resolve_device() == "cpu"
