import numpy as np
import pytest
from scipy import stats

from kilnflow.core.report import paper
from kilnflow.core.report.assessment import assess, select
from kilnflow.core.report.campaign import Campaign
from kilnflow.core.report.statistics import roc_auc, share, spearman, with_interval
from kilnflow.core.thermo.selectivity import Criteria
from kilnflow.stores.assessment import build_assessment


def material(number, hull, gamma, criteria=None, **scores):
    criteria = criteria or Criteria()
    return {
        "key": f"m{number}",
        "build_key": repr((hull, gamma, criteria, scores)),
        "formula": f"Ba{number}O",
        "chemsys": f"system {number % 3}",
        "energy_above_hull": hull,
        "gamma_opt": gamma,
        "verdict": None if hull is None else criteria.verdict(hull, gamma),
        "provenance": {"criteria": vars(criteria)},
        **{f"score_{model}": score for model, score in scores.items()},
    }


def only(rows, quantity, model=None):
    (row,) = select(rows, quantity, model)
    return row


@pytest.fixture(scope="module")
def published(shared):
    return paper.published_findings()


def test_the_papers_values_give_its_table_2(shared, store):
    models = {"pu_cgnf": "PU-CGNF", "synthnn": "SynthNN", "pu_cgcnn": "PU-CGCNN", "syncotrain": "SynCoTrain"}
    store["materials"].update(
        [
            material(number, m["hull_energy"], m["gamma"], **{ours: m["predictions"][s] for ours, s in models.items()})
            for number, m in enumerate(paper.published_materials().values())
        ]
    )
    build_assessment(store)
    rows = list(store["assessment"].query())
    bounds = ["materials", "within_hull_bound", "within_both_bounds"]
    assert [only(rows, quantity)["count"] for quantity in bounds] == [2673, 1057, 427]
    assert [only(rows, "predicted_synthesizable", model)["count"] for model in models] == [2050, 377, 1326, 1929]


def test_agreement_is_as_the_papers_text_says(published):
    none, *_, every = select(published.assessment, "agreement")
    assert every["models"] == ["synthnn", "pu_cgnf", "pu_cgcnn", "syncotrain"]
    assert [round(100 * row["value"]) for row in (none, every)] == [7, 7]
    assert round(1000 * every["mean_energy_above_hull"]) == 79


def test_metrics_match_scipy_on_the_papers_values(published):
    campaign, rows = published.campaign, published.assessment
    scores, plausible, stable = campaign.scores["synthnn"], campaign.plausible, campaign.within_hull_bound
    expected = {
        "roc_auc": stats.mannwhitneyu(scores[plausible], scores[~plausible]).statistic / 427 / (2673 - 427),
        "spearman_energy_above_hull": stats.spearmanr(scores, campaign.energy_above_hull).statistic,
        "spearman_gamma_opt": stats.spearmanr(scores[stable], campaign.gamma_opt[stable]).statistic,
        "over_prediction_rate": np.mean(scores[~plausible] > 0.5),
    }
    for quantity, value in expected.items():
        row = only(rows, quantity, "synthnn")
        assert row["value"] == pytest.approx(value) and row["low"] < value < row["high"]
    pair = select(rows, "pair_pearson", "synthnn")[0]
    assert pair["value"] == pytest.approx(stats.pearsonr(scores, campaign.scores[pair["other_model"]]).statistic)
    trend = only(rows, "predicted_by_energy_above_hull", "synthnn")
    window = np.abs(campaign.energy_above_hull - trend["energies"][7]) < 0.015
    assert (trend["totals"][7], trend["fractions"][7]) == (window.sum(), np.mean(scores[window] > 0.5))


def test_a_row_that_counts_twice_is_a_row_repeated():
    rng = np.random.default_rng(0)
    x, y, repeats = rng.integers(0, 6, 60), rng.integers(0, 9, 60), rng.integers(0, 4, 60)
    many_x, many_y = x.repeat(repeats), y.repeat(repeats)
    assert spearman(x, y)(repeats) == pytest.approx(stats.spearmanr(many_x, many_y).statistic)
    wins = np.sign(many_x[many_y > 4][:, None] - many_x[many_y <= 4])
    assert roc_auc(x, y > 4)(repeats) == pytest.approx((1 + wins.mean()) / 2)


def test_intervals_resample_whole_systems():
    flags = np.arange(40) % 2 == 0
    alone = with_interval(share(flags), np.arange(40))
    assert alone == pytest.approx((0.5, *stats.binom(40, 0.5).ppf([0.025, 0.975]) / 40), abs=0.03)
    assert with_interval(share(flags.repeat(25)), np.arange(40).repeat(25)) == pytest.approx(alone)
    assert np.isnan(with_interval(share(flags), np.zeros(40))[1:]).all()


def test_what_is_missing_or_undefined_is_left_out_not_guessed():
    materials = [
        material(1, 0.3, 0.0, mine=0.9, flat=0.5),
        material(2, 0.05, None, mine=None, flat=0.5),
        material(3, 0.2, 0.4, mine=0.5, never=None),
        material(4, None, None, mine=0.9),
    ]
    rows = assess(Campaign.from_materials(materials))
    assert {row["model"] for row in rows} == {None, "flat", "mine"}
    assert [only(rows, name)["count"] for name in ("materials", "within_hull_bound", "plausible")] == [3, 1, 0]
    predicted = only(rows, "predicted_synthesizable", "mine")
    assert (predicted["count"], predicted["total"]) == (1, 2)
    assert only(rows, "roc_auc", "mine")["value"] is only(rows, "pair_pearson")["value"] is None
    assert [row["count"] for row in select(rows, "agreement")] == [0, 1, 0]


def test_the_builder_follows_the_materials_and_leaves_nothing_stale(store):
    assert build_assessment(store) == store["assessment"].count() == 4
    store["materials"].update([material(n, n / 20, 0.0, a=1 - n / 10, b=0.7) for n in range(6)])
    assert build_assessment(store) == store["assessment"].count() > 20
    assert build_assessment(store) == 0
    assert only(store["assessment"].query(), "roc_auc", "a")["value"] == 1

    store["assessment"].remove_docs({"quantity": "roc_auc"})  # as if a run had been killed while writing
    assert build_assessment(store) == store["assessment"].count()

    wider = Criteria(max_energy_above_hull=0.22)
    store["materials"].update([material(n, n / 20, 0.0, wider, a=1 - n / 10) for n in range(6)])
    assert build_assessment(store) == store["assessment"].count()
    rows = list(store["assessment"].query())
    assert only(rows, "within_both_bounds")["count"] == 5 and "b" not in {row["model"] for row in rows}
