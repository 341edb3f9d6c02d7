"""The PU ensemble, its chat records and kin, through the training flow."""

import csv
import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from campaign import drain, start_campaign, states, workers_by_stage
from helpers import Killed, killed_at, rows_of, salts, unpack_release

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.predictors.backends import KernelBackend
from kilnflow.core.predictors.compositions import Table, atomic_fractions
from kilnflow.core.predictors.kin import Census
from kilnflow.core.predictors.pu_cgnf import perceptron_scores
from kilnflow.core.training import checkpoints
from kilnflow.core.training.bags import Bags
from kilnflow.core.training.chat import FILES, load_splits, write_records
from kilnflow.core.training.pool import HYPOTHETICAL, PAPER_POSITIVES, load_pool
from kilnflow.core.training.prior import class_prior
from kilnflow.core.training.run import Run
from kilnflow.flows import TrainingMaker
from kilnflow.launch import api
from kilnflow.launch.local import run_flow

pytestmark = pytest.mark.usefixtures("one_core")

POSITIVES, HIDDEN, UNBALANCED = salts()


@pytest.fixture
def small(shared):
    """A recipe on lists of the user's own. One of the unlabelled is a positive too, and one has no vector."""
    Path("made.txt").write_text("\n".join(map(str, POSITIVES)))
    Path("others.csv").write_text("\n".join(map(str, ["Composition", *HIDDEN, *UNBALANCED, POSITIVES[0], "AmO2"])))
    defaults = {"bags": 8, "bags_per_job": 5, "width": 16, "layers": 2, "epochs": 12, "batch_size": 64}
    return lambda **changes: api.PUBagging(
        positives="made.txt", unlabelled="others.csv", learning_rate=0.01, **defaults | changes
    )


@pytest.fixture
def records():
    examples = [(formula, True) for formula in POSITIVES] + [(formula, False) for formula in UNBALANCED]
    write_records(Path("chat"), (examples[::2], examples[1::2], []))
    return "chat"


def scores_of(formulas, folder, name):
    return np.array([row[f"score_{name}"] for row in api.score(list(map(str, formulas)), [folder])])


def test_batched_bags_have_the_gradients_of_plain_networks_and_export_as_they_predict():
    rng = np.random.default_rng(0)
    bags, vectors = Bags(3, [9, 8, 8], rng), rng.normal(size=(94, 9))
    inputs = torch.tensor(atomic_fractions(POSITIVES[:30]) @ vectors).float().reshape(3, 10, 9)
    labels = torch.tensor(rng.integers(2, size=(3, 10))).float()
    bags.loss(inputs, labels).backward()
    for bag in range(3):
        layers = [torch.nn.Linear(*matrix.shape[1:]) for matrix in bags.matrices]
        for layer, matrix, bias in zip(layers, bags.matrices, bags.biases, strict=True):
            layer.load_state_dict({"weight": matrix[bag].T, "bias": bias[bag, 0]})
        plain = torch.nn.Sequential(layers[0], torch.nn.Softplus(), layers[1], torch.nn.Softplus(), layers[2])
        scores = plain(inputs[bag])[:, 0].sigmoid()
        torch.nn.functional.binary_cross_entropy(scores, labels[bag]).backward()
        for layer, matrix in zip(layers, bags.matrices, strict=True):
            assert torch.allclose(layer.weight.grad.T, matrix.grad[bag], atol=1e-6)
        exported = perceptron_scores(POSITIVES[10 * bag :][:10], [bags.export(bag, vectors)], KernelBackend())
        assert exported[:, 0] == pytest.approx(scores.tolist(), abs=1e-5)


def test_gradients_in_mixed_precision_are_close_to_those_in_full():
    rng = np.random.default_rng(0)
    bags, inputs = Bags(2, [90, *[450] * 5], rng), torch.tensor(rng.normal(size=(2, 32, 90))).float()
    labels = torch.ones(2, 32)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = bags.loss(inputs, labels)
    gradients = (torch.autograd.grad(loss, list(bags.matrices)) for loss in (mixed, bags.loss(inputs, labels)))
    for fast, slow in zip(*gradients, strict=True):
        assert 0 < (fast - slow).norm() < 0.03 * slow.norm()


@pytest.mark.parametrize("prior", [0.0, 0.09, 0.4])
def test_the_class_prior_is_recovered_from_overlapping_scores(prior):
    rng = np.random.default_rng(0)
    unlabelled = np.where(rng.random(100_000) < prior, rng.beta(5, 1.5, 100_000), rng.beta(1, 5, 100_000))
    assert class_prior(rng.beta(5, 1.5, 8000), unlabelled) == pytest.approx(prior, abs=0.015)


def test_hidden_positives_are_kept_out_of_the_negatives_and_the_model_loads(small, store):
    recipe = small()
    (key,) = run_flow(TrainingMaker(recipe=recipe).make("model"), store)
    final = store["training"].query_one({"run_key": key, "step": "final"})
    assert store["training"].count({"loss": {"$gt": 0}}) == 2 * recipe.epochs
    assert (final["positives"], final["left_out"]) == (len(POSITIVES), 1)
    assert final["unlabelled"] == len(HIDDEN) + len(UNBALANCED) and final["tpr"] > 0.9
    assert final["class_prior"] == pytest.approx(len(HIDDEN) / final["unlabelled"], abs=0.04)

    rows = list(csv.DictReader(Path("model/unlabelled.csv").read_text().splitlines()))
    assert 0 < np.mean([int(row["bags"]) for row in rows]) < recipe.bags - 1
    reliable = {parse_formula(row["formula"]) for row in rows if row["reliable_negative"] == "True"}
    assert len(reliable & set(HIDDEN)) < 25 and len(reliable) > 0.95 * len(UNBALANCED)
    train, valid, _ = load_splits("model/chat")
    labelled = dict(zip(train.formulas + valid.formulas, [*train.labels, *valid.labels], strict=True))
    assert labelled == dict.fromkeys(POSITIVES, True) | dict.fromkeys(reliable, False)
    assert len(labelled) == len(train.labels) + len(valid.labels)

    assert scores_of(HIDDEN, "model", "pu_retrained").min() > scores_of(UNBALANCED, "model", "pu_retrained").mean()
    (row,) = api.score("FeO", "model")
    assert (row["reason"], row["bags_pu_retrained"]) == ("pu_retrained was not trained on Fe.", 8)


def test_a_killed_run_resumes_to_the_same_weights_and_another_seed_gives_others(small, monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    recipe = small(epochs=4)
    with pytest.raises(Killed):
        recipe.train_part(0, Run(Path("broken").absolute(), recipe.key(), killed_at("bags 1 to 5, epoch 3")))
    assert not Path("broken").exists()
    assert [row["step"] for row in api.train(recipe, "broken")][:2] == ["bags 1 to 5, epoch 3", "bags 1 to 5, epoch 4"]
    api.train(recipe, "whole")
    api.train(small(epochs=4, seed=1), "other")
    broken, whole, other = (
        json.loads(Path(f, "model.json").read_text())["digest"] for f in ("broken", "whole", "other")
    )
    assert broken == whole != other and not list(Path().glob("*unfinished*"))


def test_a_finished_run_is_not_repeated_and_nothing_is_overwritten(small):
    first = api.train(small(epochs=1, threshold=0.741), "model")[-1]
    written = Path("model/bags/1.npz").stat().st_mtime_ns
    again = api.train(small(epochs=1, threshold=0.741), "model", store="new.db")
    assert [(row["threshold"], row["tpr"]) for row in again] == [(0.741, first["tpr"])]
    for recipe, folder in ((small(epochs=2), "model"), (small(), "."), (small(), "made.txt")):
        with pytest.raises(KilnflowError, match="holds other files or another model"):
            api.train(recipe, folder)
    assert Path("model/bags/1.npz").stat().st_mtime_ns == written


def test_lists_that_change_after_submission_are_noticed(small):
    flow = TrainingMaker(recipe=small()).make("model")
    Path("made.txt").write_text("\n".join(map(str, POSITIVES[1:])))
    with pytest.raises(KilnflowError, match="have changed since"):
        run_flow(flow, api.open_store())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "pu_cgnf"}, "is a published model"),
        ({"name": "PUCGNF"}, "is a published model"),
        ({"name": "kiln_2"}, "kept for models of the verdict"),
        ({"name": "a.b"}, "only letters, digits"),
        ({"bags": 0}, "bags must be above 0"),
        ({"learning_rate": float("nan")}, "learning_rate cannot be nan"),
        ({"threshold": 74.1}, "between 0 and 1"),
        ({"unlabelled": "absent.txt"}, "There is no file"),
        ({"unlabelled": "bad.txt"}, 'bad.txt: Cannot read the formula "BaXO3"'),
        ({"unlabelled": "made.txt"}, f"the lists have {len(POSITIVES)} and 0"),
    ],
)
def test_bad_settings_are_refused_before_any_work(small, changes, message):
    Path("bad.txt").write_text("MgO\nBaXO3\n")
    with pytest.raises(KilnflowError, match=message):
        api.train(api.PUBagging(**{"positives": "made.txt", "unlabelled": "others.csv"} | changes), "model")
    assert not list(Path().glob("model*"))


@pytest.mark.slow
def test_training_goes_through_fireworks_with_its_bags_on_the_gpu_partition(small, mongo_uri):
    start_campaign(mongo_uri)
    submitted = [api.train(small(epochs=2), "remote", submit=True)[0]["state"] for _ in range(2)]
    assert submitted == ["submitted", "already submitted"]
    drain()
    assert states() == {"model pu_retrained": "completed"}
    assert workers_by_stage() == {("train", "gpu"), ("publish", "cpu")}
    (final,) = api.export("training", query={"step": "final"})
    assert api.train(small(epochs=2), "local", store="local.db")[-1]["tpr"] == final["tpr"]
    assert (scores_of(HIDDEN, "local", "pu_retrained") == scores_of(HIDDEN, "remote", "pu_retrained")).all()


@pytest.mark.slow
def test_the_papers_lists_and_records_are_read_whole(shared, monkeypatch):
    shutil.copytree(shared / "mirror" / "evenfarther", "mirror/evenfarther")
    for pinned, name in ((PAPER_POSITIVES, "pu_cgnf_positives"), (HYPOTHETICAL, "mp2019_hypothetical")):
        path = Path("mirror", pinned.repository, pinned.commit, pinned.path)
        path.parent.mkdir(parents=True)
        path.write_bytes(gzip.decompress((shared / "data" / f"{name}.csv.gz").read_bytes()))
    monkeypatch.setenv("KILNFLOW_MIRROR", "mirror")
    counts = [(split.labels.sum(), (~split.labels).sum()) for split in load_splits("paper")]
    assert counts == [(38_896, 289_039), (4394, 32_044), (262, 0)]
    pool = load_pool("paper", "paper")
    assert pool.positives == 40_817  # every row: pymatgen too finds them all distinct
    assert len(pool.formulas) - pool.positives == pytest.approx(321_083 + 22_982, rel=0.005)


def test_the_census_counts_kin_as_a_plain_search_does():
    examples, labels = POSITIVES + UNBALANCED, np.arange(len(POSITIVES) + len(UNBALANCED)) < len(POSITIVES)
    features = Census(Table.of(examples), labels).features(Table.of(HIDDEN))
    for formula, row in zip(HIDDEN, features, strict=True):
        amounts = set(formula.amounts.items())
        same_system = [other.elements == formula.elements for other in examples]
        same_amounts = [sorted(other.counts) == sorted(formula.counts) for other in examples]
        one_replaced = [
            s and len(amounts - set(o.amounts.items())) == 1 for o, s in zip(examples, same_amounts, strict=True)
        ]
        for kin, column in ((same_system, 0), (same_amounts, 3), (one_replaced, 12)):
            assert list(row[column : column + 2]) == [labels[kin].sum(), (~labels[kin]).sum()]


def test_kin_learns_from_the_training_split_alone_and_scores_as_it_was_validated(records):
    *_, final = rows_of("train", "kin", "-o", "model", "--data", records, "--trees", "40")
    valid = load_splits(records).valid
    scores = scores_of(valid.formulas, "model", "kin")
    assert final["balanced_accuracy"] > 0.95 and final["tpr"] == (scores[valid.labels] > 0.5).mean()
    assert scores_of(valid.formulas[7:8], "model", "kin") == scores[7]

    path = Path(records, FILES[1])
    path.write_text(path.read_text().replace('"P"', '"?"').replace('"N"', '"P"').replace('"?"', '"N"'))
    flipped = api.train(api.KinTrees(data=records, trees=40), "flipped")[-1]
    assert flipped["balanced_accuracy"] == pytest.approx(1 - final["balanced_accuracy"])


def test_a_trained_folder_scores_in_a_flow_and_again_when_it_is_retrained(records):
    def assessed(trees):
        shutil.rmtree("model", ignore_errors=True)
        api.train(api.KinTrees(data=records, trees=trees, name="mine"), "model")
        return api.assess("BaZrO3", reference="bundled", models=["model"])[0]["score_mine"]

    assert assessed(2) != assessed(9) == scores_of(["BaZrO3"], "model", "mine")
    with pytest.raises(KilnflowError, match="is not a trained model"):
        api.score("MgO", "chat")


def test_a_folder_trained_by_a_release_scores_as_it_did():
    unpack_release("0.2.0")
    stored = {row["formula"]: row["score_kin"] for row in api.export("materials", store="old.db")}
    assert len(stored) == 3 and scores_of(stored, "kin", "kin") == pytest.approx(list(stored.values()))


def test_a_bad_record_is_named_by_its_line(records):
    with Path(records, FILES[0]).open("a") as stream:
        stream.write('\n{"messages": [{"content": "Is MgO good?"}, {"content": "P"}]}\n')
    lines = Path(records, FILES[0]).read_text().count("\n")
    with pytest.raises(KilnflowError, match=f"train_llm_pn.jsonl, line {lines}: "):
        load_splits(records)
