"""The model of the verdict: the one that ships, and its training flow."""

import csv
import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from helpers import quick_screening, rows_of

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.generation.formulas import draw_formulas
from kilnflow.core.kiln import fitting
from kilnflow.core.kiln.estimator import Estimates, probability
from kilnflow.core.kiln.features import describe
from kilnflow.core.kiln.imagined import imagined_gamma
from kilnflow.core.kiln.model import SHIPPED, Kiln
from kilnflow.core.kiln.sampling import formulas_to_label
from kilnflow.core.predictors.trained import folder_digest, read_manifest
from kilnflow.core.reference import Reference
from kilnflow.core.report.paper import published_findings
from kilnflow.core.report.statistics import roc_auc
from kilnflow.launch import api
from kilnflow.makers import FormulasMaker

pytestmark = pytest.mark.usefixtures("one_core")


def phases_among(reference, elements):
    systems = [system for system in reference.systems if set(system) <= set(elements.split())]
    return [phase for system in systems for phase in reference.phases_of("-".join(system))]


def write_reference(phases, flags=True):
    header = ["formula", "formation_energy_per_atom", "volume_per_atom", "energy_per_atom", "experimental"][: 4 + flags]
    with Path("reference.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([header, *([getattr(phase, field) for field in header] for phase in phases)])
    return "reference.csv"


def test_a_known_phase_is_described_as_if_the_reference_lacked_it(bundled):
    phases = phases_among(bundled, "Ba Sr La Li Ti Nb O")
    whole = Reference.from_phases(phases)
    for formula in map(parse_formula, ["BaTiO3", "La3NbO7", "Li2TiO3", "Li2La2Ti3O10"]):
        lacking = Reference.from_phases(phase for phase in phases if phase.formula != formula)
        assert len(lacking) == len(whole) - 1
        assert describe([formula], whole)[0] == pytest.approx(describe([formula], lacking)[0], abs=1e-6)
        assert imagined_gamma(formula, -3, 13, whole) == pytest.approx(imagined_gamma(formula, -3, 13, lacking))


def test_an_imagined_material_has_the_gamma_of_a_real_one(bundled):
    best = api.routes("La2Nb3O8", reference="bundled", formation_energy=-3.1, volume=13.0)[0]
    assert imagined_gamma(parse_formula("La2Nb3O8"), -3.1, 13.0, bundled) == best["gamma"]


def test_calibration_recovers_the_probabilities_that_drew_the_labels():
    rng, count = np.random.default_rng(0), 20_000
    estimates = Estimates(rng.uniform(0, 0.3, count), rng.uniform(-0.1, 0.3, count), rng.normal(-3, 3, count))
    quick = rng.random(count) < 0.5
    truth = probability(estimates, np.array([2, -22, 3, -35, -2, 0.8, 0.7]), quick)
    fitted = fitting.fit_calibration(estimates, rng.random(count) < truth, np.ones(count), quick)
    assert abs(probability(estimates, fitted, quick) - truth).mean() < 0.01


def test_the_shipped_model_is_small_whole_and_from_the_default_recipe(shared):
    manifest = read_manifest(SHIPPED)
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 10e6
    assert (manifest.digest, manifest.key) == (folder_digest(SHIPPED), api.KilnRecipe().key())
    with (SHIPPED / "labels.csv").open() as stream:
        systems = {parse_formula(row["formula"]).chemsys for row in csv.DictReader(stream)}
    assert len(systems) > 1000 and not systems & set(published_findings().campaign.systems)


@pytest.mark.slow
def test_it_foresees_the_papers_verdict_and_accepts_hidden_known_oxides(mp_reference):
    paper, kiln = published_findings().campaign, Kiln().against(mp_reference)
    scores = kiln.predict([parse_formula(formula) for formula in paper.formulas], [])
    assert roc_auc(scores, paper.plausible)(np.ones(len(scores))) > 0.95
    known = [p.formula for system in set(paper.systems) for p in mp_reference.phases_of(system) if p.experimental]
    assert (kiln.predict(known, []) > 0.5).mean() > 0.84


def test_it_scores_with_nothing_downloaded_and_says_what_it_is_not_for(monkeypatch):
    monkeypatch.setenv("KILNFLOW_MIRROR", "nowhere")
    formulas = ["SrZrO3", "Sr7ZrO2", "ZrSrO3", "LiFePO4", "LaOCl", "NaCl", "MgO", "BaCO3", "TcSrO3"]
    good, absurd, respelt, quaternary, halide, *outside = rows_of("score", *formulas, "--bundled")
    assert good["score_kiln"] == respelt["score_kiln"] > 0.8 and absurd["score_kiln"] < 0.1 < quaternary["score_kiln"]
    assert halide["score_kiln"] > 0.5
    assert all(row["score_kiln"] is None for row in outside)
    assert "two or three cations" in outside[0]["reason"] and "no entry for elemental Tc" in outside[-1]["reason"]


@pytest.mark.parametrize(("flags", "reason"), [(True, "covers most ternary"), (False, "which phases are experimental")])
def test_a_reference_unlike_its_own_gets_a_reason_and_no_score(bundled, flags, reason):
    (row,) = api.score("BaTi3O7", "kiln", write_reference(phases_among(bundled, "Ba Ti O"), flags))
    assert row["score_kiln"] is None and reason in row["reason"]


def test_screen_takes_the_best_of_the_pool_and_the_report_does_not_count_kiln_as_evidence(bundled):
    maker = quick_screening()
    maker.formulas = FormulasMaker(count=3, max_atoms=9, rank="kiln")
    rows = api.run(maker.make("La-Nb-O"), api.open_store())
    pool = draw_formulas(["La", "Nb", "O"], bundled, count=1000, max_atoms=9)
    best = sorted(zip(Kiln().against(bundled).predict(pool, []), map(str, pool), strict=True))[-3:]
    assert {row["formula"]: row["score_kiln"] for row in rows} == pytest.approx({f: score for score, f in best})

    api.build()
    assert "kiln" not in {row["model"] for row in api.export("assessment")}


def test_a_system_that_cannot_be_ranked_is_refused_before_any_work():
    with pytest.raises(KilnflowError, match="Cannot rank F-Fe-Li: kiln is for oxides"):
        api.screen("Li-Fe-F", rank="kiln", reference="bundled")
    with pytest.raises(KilnflowError, match="needs a structure"):
        api.screen("Li-Fe-O", rank="tsdnn", reference="bundled")


def test_labels_are_sampled_from_new_formulas_outside_the_held_out_systems(bundled):
    reference = Reference.from_phases(phases_among(bundled, "Ba Sr Ti O"))
    formulas = list(islice(formulas_to_label(reference, {"Ba-O-Ti"}, seed=0), 25))
    assert len(set(formulas)) == 25 and not any(map(reference.get, formulas))
    assert "O-Sr-Ti" in {formula.chemsys for formula in formulas} <= {"O-Sr-Ti", "Ba-O-Sr-Ti", "Ba-O-Sr"}


@pytest.mark.slow
def test_the_flow_labels_formulas_and_fits_a_model_that_loads(bundled):
    phases = phases_among(bundled, "Ba Ca Sr Li Ti Zr Nb Sn O")
    options = {"held_out": ["ti-ba-o"], "full_labels": 2, "quick_labels": 22, "quick_effort": 0.03}
    recipe = api.KilnRecipe(name="kiln_mine", reference=write_reference(phases), **options)
    (final,) = api.train(recipe, "model")
    ternaries = [
        phase.formula for phase in phases if len(phase.formula.elements) == 3 and "O" in phase.formula.elements
    ]
    assert final["known_phases"] == sum(formula.chemsys != "Ba-O-Ti" for formula in ternaries)
    with Path("model/labels.csv").open() as stream:
        labels = {row["formula"]: row["verdict"] for row in csv.DictReader(stream)}
    assert labels == {row["formula"]: row["verdict"] for row in api.export("materials") if row["verdict"]}

    good, absurd = api.score(["BaTiO3", "Ba7TiO2"], "model", "reference.csv")
    assert good["score_kiln_mine"] > 0.5 > absurd["score_kiln_mine"]
    api.train(recipe, "again")
    assert json.loads(Path("again/model.json").read_text()) == json.loads(Path("model/model.json").read_text())
