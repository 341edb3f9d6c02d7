import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import spglib
from helpers import crystal, kilnflow, moved, perovskite, rattled, rock_salt, rows_of, supercell, web_server
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnflow.core.crystal import SYMMETRY_TOLERANCE, Crystal
from kilnflow.core.downloads import PinnedFile, git_blob_id
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import ATOMIC_NUMBERS, parse_formula
from kilnflow.core.io.inputs import read_candidates
from kilnflow.core.predictors import load_predictor, load_predictors, predict
from kilnflow.core.predictors.backends import KernelBackend, TorchBackend
from kilnflow.core.predictors.bulk_formulas import parse_typed_formulas
from kilnflow.core.predictors.cgcnn import PUCGCNN, TSDNN
from kilnflow.core.predictors.checkpoints import read_state_dict
from kilnflow.core.predictors.graphs import SLOTS, nearest_graph
from kilnflow.core.predictors.primitive import primitive_cells
from kilnflow.core.predictors.pu_cgnf import ELEMENT_VECTORS, PUCGNF
from kilnflow.core.typed_formula import parse_typed_formula
from kilnflow.launch import api
from kilnflow.launch.api import score

STRUCTURE_MODELS = ["pu_cgcnn@3", "syncotrain", "tsdnn"]


class Density:
    """A user's own structure model."""

    name, needs_structure, needs_gpu = "density", True, False

    def provenance(self):
        return {"weights": "none"}

    def fetch(self):
        pass

    def outside_domain(self, formula):
        return None if "O" in formula.elements else "Only oxides."

    def predict(self, formulas, structures):
        return np.array([1 / structure.volume_per_atom for structure in structures])


def table(path):
    with path.open() as stream:
        return list(csv.DictReader(stream))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.fixture(params=["kernels", "torch"], scope="module")
def backend(request):
    return KernelBackend() if request.param == "kernels" else TorchBackend("cpu")


@pytest.fixture(scope="module")
def golden(shared):
    """Each structure with the authors' scores."""
    scores = {row["id"]: row for row in table(shared / "golden" / "structure_scores.csv")}
    bags = {row["id"]: row for row in table(shared / "golden" / "pu_cgcnn_per_bag.csv")}
    rows = json.loads((shared / "golden" / "structures.json").read_text())
    for row in rows:
        numbers = [ATOMIC_NUMBERS[symbol] for symbol in row["species"]]
        row["crystal"] = Crystal(numbers=numbers, lattice=row["lattice"], frac_coords=row["frac_coords"])
        row |= scores[row["id"]] | bags[row["id"]]
    return rows


def crystals_of(rows):
    return [row["crystal"] for row in rows]


def test_synthnn_matches_the_authors_program(shared):
    golden = table(shared / "golden" / "composition_scores.csv")
    Path("formulas.txt").write_text("\n".join(row["reduced_formula"] for row in golden))
    scores = [row["score_synthnn"] for row in score("formulas.txt", "synthnn")]
    assert len(scores) == 2673
    assert scores == pytest.approx(column(golden, "synthnn"), abs=1e-5)


def test_synthnn_reads_brackets_and_knows_its_domain(shared):
    rows = score(["Ba3(FeO3)2", "Ca(OH)2", "CH3COOH", "Li0.5CoO2", "AmAlO3"], "synthnn")
    assert [row["score_synthnn"] for row in rows[:4]] == pytest.approx([0.9918, 0.7068, 0.8130, 0.1627], abs=1e-4)
    assert rows[4]["score_synthnn"] is None and "Am" in rows[4]["reason"]


@pytest.mark.parametrize(("model", "columns"), [("tsdnn", ["tsdnn"]), ("pu_cgcnn@3", ["bag_1", "bag_2", "bag_3"])])
def test_cgcnns_match_the_authors_programs(golden, backend, model, columns):
    scores = load_predictor(model).bag_scores(crystals_of(golden), backend, fill_with_first_site=True)
    errors = scores - np.column_stack([column(golden, name) for name in columns])
    tied = column(golden, "tie_at_12th") == 1
    assert {"padding", "supercell"} <= {row["kind"] for row in golden} and (~tied).sum() > 50
    assert np.abs(errors[~tied]).max() < 1e-5
    assert np.abs(errors[tied].mean(axis=1)).max() < 0.03


def test_syncotrain_matches_the_authors_program(golden, backend):
    logits = load_predictor("syncotrain").logits(crystals_of(golden), backend)
    assert logits == pytest.approx(column(golden, "syncotrain_logit"), abs=1e-4)
    assert 1 / (1 + np.exp(-logits)) == pytest.approx(column(golden, "syncotrain"), abs=1e-5)


def test_syncotrain_matches_its_published_scores(shared):
    published = json.loads((shared / "golden" / "syncotrain_published.json").read_text())
    Path("all.cif").write_text("\n".join(row["cif"] for row in published))
    scores = [row["score_syncotrain"] for row in score("all.cif", "syncotrain")]
    assert scores == pytest.approx(column(published, "published_score"), abs=1e-3)


def test_the_standard_form_leaves_ordinary_scores_as_published(golden):
    rows = [row for row in golden if row["kind"] in ("mp", "rattled") and row["tie_at_12th"] == "0"]
    scores = score(crystals_of(rows))
    for model in ("tsdnn", "syncotrain"):
        assert column(scores, f"score_{model}") == pytest.approx(column(rows, model), abs=1e-5)


def test_pu_cgnf_loads_checkpoints_of_the_published_layout(shared, backend, monkeypatch):
    folder = Path("mirror/fixture/main").absolute()
    folder.parent.mkdir(parents=True)
    folder.symlink_to(shared / "golden" / "pu_cgnf_random_fixture")
    ELEMENT_VECTORS.fetch()
    monkeypatch.setenv("KILNFLOW_MIRROR", "mirror")
    model = PUCGNF()
    model.files = [PinnedFile("fixture", "main", f.name, git_blob_id(f.read_bytes())) for f in sorted(folder.iterdir())]
    golden = table(shared / "golden" / "composition_scores.csv")
    formulas, expected = [parse_formula(row["formula"]) for row in golden], column(golden, "pu_cgnf_random_fixture")
    assert model.bag_scores(formulas, backend).mean(axis=1) == pytest.approx(expected, abs=3e-7)
    assert predict(model, formulas[:9], [None] * 9) == pytest.approx(expected[:9], abs=3e-7)
    assert np.ptp(expected) > 1e-4 and model.provenance()["bags"] == 3


def respelt(base, seed):
    """The same crystal in a skewed, mirrored, doubled cell, with its origin moved and its sites shuffled."""
    rng = np.random.default_rng(seed)
    big = supercell(base, 1, 2, 1)
    lattice = np.array([[1, 2, 0], [0, 1, 0], [-1, 1, -1]]) @ big.lattice
    order = rng.permutation(len(big))
    frac_coords = (big.positions[order] + rng.normal(size=3)) @ np.linalg.inv(lattice)
    return Crystal(numbers=big.numbers[order], lattice=lattice, frac_coords=frac_coords)


@pytest.mark.parametrize("model", STRUCTURE_MODELS)
def test_a_score_depends_on_neither_site_order_nor_cell(golden, model):
    awkward = [row["crystal"] for row in golden if row["tie_at_12th"] == "1" or row["id"] == "sparse-MgO"]
    bases = [perovskite(), rock_salt(), rattled(perovskite(), 1), *awkward]
    name = f"score_{load_predictor(model).name}"
    expected = column(score(bases, model), name)
    assert column(score(list(map(respelt, bases, range(99))), model), name) == pytest.approx(expected, abs=1e-5)
    assert np.ptp(expected) > 0.3


def test_neighbour_slots_hold_the_nearest_by_pymatgens_search(mp_structures):
    for each in [*mp_structures[:25], rock_salt(edge=12)]:
        graph = nearest_graph([each], 8.0)
        centres, _, _, distances = each.to_structure().get_neighbor_list(8.0)
        padded = (np.sort(np.append(distances[centres == atom], [9.0] * SLOTS)) for atom in range(len(each)))
        assert np.bincount(graph.centres, graph.shares) == pytest.approx(SLOTS)
        assert np.bincount(graph.centres, graph.shares * graph.distances) == pytest.approx(
            [nearest[:SLOTS].sum() for nearest in padded]
        )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_primitive_cells_are_counted_as_spglib_does(mp_structures):
    cells = [supercell(each, 1 + number % 3, 1, 1 + number % 2) for number, each in enumerate(mp_structures[:60])]
    cells += [moved(supercell(perovskite(), 2, 2, 1), 3, [shift, 0, 0]) for shift in (0.02, 0.5)]
    primitives = [spglib.find_primitive((c.lattice, c.frac_coords, c.numbers), SYMMETRY_TOLERANCE) for c in cells]
    assert list(map(primitive_cells, cells)) == [len(c) // len(p[2]) for c, p in zip(cells, primitives, strict=True)]
    assert list(map(primitive_cells, cells[-2:])) == [4, 1]


@pytest.mark.parametrize("model", ["synthnn", *STRUCTURE_MODELS])
def test_every_model_keeps_the_contract(shared, model):
    inputs = [perovskite(), perovskite("Am", "Al"), rock_salt(), perovskite()]
    name = load_predictor(model).name
    rows = score(inputs, model)
    first, outside, other, again = (row[f"score_{name}"] for row in rows)
    assert 0 <= first <= 1 and first == pytest.approx(again, abs=1e-6) and first != other
    assert other == pytest.approx(score(rock_salt(), model)[0][f"score_{name}"], abs=1e-6)
    assert outside is None and "not trained on Am" in rows[1]["reason"]
    assert "@" in rows[0][f"weights_{name}"] and rows[0][f"bags_{name}"] == (3 if "@" in model else 1)


def test_outside_a_domain_there_is_a_reason_and_no_score(shared):
    overlapping = crystal("Mg O", 4.0, [[0, 0, 0], [0.01, 0, 0]])
    rows = score([rock_salt("Na", "Cl", 5.6), perovskite("Sr", "Po"), overlapping, rock_salt(edge=np.nan), "MgO"])
    assert [row["score_syncotrain"] for row in rows] == [None] * 5
    assert [row["score_tsdnn"] is None for row in rows] == [False, True, True, True, True]
    assert None not in [row["score_synthnn"] for row in rows]
    for row, words in zip(rows, ["oxides only", "on Po", "0.04 Å apart", "not finite", "needs an ord"], strict=True):
        assert words in row["reason"]


def test_a_disordered_structure_gets_composition_scores_only(shared):
    structure = perovskite("La", "Mn").to_structure()
    structure[0] = {"La": 0.7, "Sr": 0.3}
    row, typed = score([structure, "La0.7Sr0.3MnO3"])
    assert row["score_synthnn"] == pytest.approx(typed["score_synthnn"])
    assert row["score_tsdnn"] is None and "disordered" in row["reason"]


def test_all_names_five_models_with_all_their_bags():
    bags = {model.name: model.provenance()["bags"] for model in load_predictors(["all"])}
    assert bags == {"synthnn": 1, "pu_cgnf": 100, "pu_cgcnn": 100, "syncotrain": 1, "tsdnn": 1}
    assert [model.provenance()["bags"] for model in load_predictors(["ALL", "PU-CGNF@7"])] == [1, 7, 100, 1, 1]


def test_pins_are_those_of_the_manifest(shared):
    manifest = json.loads((shared / "mirror" / "manifest.json").read_text())
    known = {PinnedFile(row["repo"], row["commit"], row["path"], row["git_blob_sha1"]) for row in manifest}
    pinned = {file for model in load_predictors("all")[1:] for file in model.files}
    assert len(pinned) == 202 and pinned <= known


def test_missing_bags_are_an_error_that_shows_the_way_out(shared):
    with pytest.raises(KilnflowError, match=r"lacks bag 4 of 100.*pu_cgcnn@3"):
        PUCGCNN().fetch()
    with pytest.raises(KilnflowError, match="pu_cgnf lacks bag 1 of 100"):
        score("MgO", "pu_cgnf")


def test_weights_are_downloaded_checked_and_then_need_no_pytorch(shared, monkeypatch):
    monkeypatch.setenv("KILNFLOW_CACHE", "cache")
    with web_server(lambda path, _: (200, (shared / "mirror" / path[1:]).read_bytes() + b" ")) as url:
        monkeypatch.setenv("KILNFLOW_MIRROR", url)
        with pytest.raises(KilnflowError, match="hash differs"):
            TSDNN().fetch()
    with web_server(lambda path, _: (200, (shared / "mirror" / path[1:]).read_bytes())) as url:
        monkeypatch.setenv("KILNFLOW_MIRROR", url)
        TSDNN().fetch()
    perovskite().to_structure().to("POSCAR")
    code = "import sys; from kilnflow.launch.scoring import score; print(score('POSCAR', 'tsdnn'), *sys.modules)"
    monkeypatch.setenv("KILNFLOW_DEVICE", "cpu")
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "'score_tsdnn': 0." in output and "torch" not in output.split()


def test_code_in_a_checkpoint_is_refused_not_run():
    import torch

    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"state_dict": {}, "args": MakesAFolder()}, "bag.pth.tar")
    with pytest.raises(KilnflowError, match="more than weights"):
        read_state_dict(Path("bag.pth.tar"))
    assert not Path("ran").exists()


def test_a_users_model_joins_by_name():
    rows = score(["MgO", perovskite(edge=4), perovskite()], ["test_predictors:Density"])
    assert [row["score_density"] for row in rows] == [None, pytest.approx(5 / 64), pytest.approx(5 / 3.94**3)]
    assert "needs an ordered structure" in rows[0]["reason"]


@pytest.mark.parametrize(("output", "words"), [([1.5], "between 0 and 1"), ([[0.4, 0.6]], "shape")])
def test_a_users_model_must_give_one_score_each(output, words):
    model = Density()
    model.predict = lambda formulas, structures: output
    with pytest.raises(KilnflowError, match=words):
        predict(model, [perovskite().formula], [perovskite()])
    model.predict = lambda formulas, structures: [np.nan]
    assert predict(model, [perovskite().formula], [perovskite()]) == ["density gave no number."]


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["synthnet"], "Choose from synthnn"),
        (["nowhere:Model"], "Cannot import"),
        (["builtins:object"], "lacks name"),
        (["pu_cgcnn@101"], "from 1 to 100"),
        (["synthnn@2"], "number of bags"),
        (["pu_cgcnn", "pu_cgcnn@3"], "Drop one"),
        ([], "at least one"),
    ],
)
def test_a_bad_choice_of_models_is_refused(names, words):
    with pytest.raises(KilnflowError, match=words):
        score("MgO", names)


def test_a_column_of_scores_joins_the_store(shared):
    Path("mine.csv").write_text(
        "formula,formation_energy_per_atom,volume_per_atom,Score My-Model,score_synthnn\n"
        "Ba2CeO4,-3.3,18,0.25,\nBa3CeO5,-3.2,19,,0.5\nBa4CeO6,-3.1,19,7,\n"
    )
    rows = {row["formula"]: row for row in api.assess("mine.csv", reference="bundled", models=["synthnn"])}
    assert rows["Ba2CeO4"]["score_my_model"] == 0.25 and "score_my_model" not in rows["Ba3CeO5"]
    assert rows["Ba2CeO4"]["score_synthnn"] == pytest.approx(score("Ba2CeO4")[0]["score_synthnn"])
    assert rows["Ba3CeO5"]["score_synthnn"] == 0.5
    assert rows["Ba4CeO6"]["status"] == "unreadable" and "line 4: score_my_model is 7" in rows["Ba4CeO6"]["reason"]
    sources = {row["formula"]: row["provenance"]["weights"] for row in api.export("scores", {"model": "synthnn"})}
    assert sources["Ba3CeO5"] == "given with the input" and sources["Ba2CeO4"].startswith("antoniuk1/SynthNN@")


def test_a_bare_formula_keeps_its_given_score():
    Path("mine.csv").write_text("formula,score_mine\nBaTiO3,0.4\nBa9Ce19O47,0.2\n")
    assert [row["score_mine"] for row in api.assess("mine.csv", reference="bundled")] == [0.4, 0.2]


@pytest.mark.parametrize(("header", "words"), [("score_a.b", "only letters"), ("score_a,Score A", "two columns")])
def test_a_bad_column_of_scores_is_refused(header, words):
    Path("mine.csv").write_text(f"formula,{header}\nMgO,0.5\n")
    with pytest.raises(KilnflowError, match=words):
        list(read_candidates("mine.csv"))


SYMBOL = st.sampled_from(["H", "O", "Li", "Fe", "C", "Co", "Og"])
AMOUNT = st.sampled_from(["", "", "1", "2", "3", "12", "0.5", "0.333333", "2.25", "99.999999"])
TERMS = st.lists(st.tuples(SYMBOL, AMOUNT).map("".join), min_size=1, max_size=3).map("".join)
GROUP = st.tuples(TERMS, AMOUNT).map(lambda group: "({}){}".format(*group))
NOISE = st.sampled_from([*"()[]0.7 *xX-₂\n\0", "H2O", "203", "00", "1/2", "H" * 200])


@settings(max_examples=150)
@given(st.lists(st.lists(st.one_of(TERMS, TERMS, GROUP, NOISE), max_size=4).map("".join), min_size=1, max_size=12))
def test_bulk_reading_matches_the_formula_parser(texts):
    formulas, spellings, errors = parse_typed_formulas(texts)
    for index, text in enumerate(texts):
        try:
            expected = parse_typed_formula(text), str(parse_typed_formula(text)), None
        except KilnflowError as error:
            expected = None, None, str(error)
        assert (formulas[index], spellings[index], errors.get(index)) == expected


def test_a_file_of_formulas_is_scored_as_its_candidates_are(shared):
    Path("list.csv").write_text("name,formula\n=1+1,O3TiBa\n,Ca(OH)2\nbad,Fe203\nblank,\nheavy,AmO2\n,CuSO4*5H2O\n")
    expected = score(list(read_candidates("list.csv")))
    assert [row["score_synthnn"] is None for row in expected] == [False, False, True, True, True, False]
    assert rows_of("score", "list.csv") == [pytest.approx(row) for row in expected]
    printed = list(csv.DictReader(io.StringIO(kilnflow("score", "list.csv", "--format", "csv").stdout)))
    assert [row["name"] for row in printed[:2]] == ["'=1+1", "Ca(OH)2"] and len(printed) == 6
