import csv
from pathlib import Path

import numpy as np
import pytest

from kilnflow.core.calibration.evaluate import EvaluatedRecipe
from kilnflow.core.calibration.fit import summarise
from kilnflow.core.calibration.recipes import PAPER_RECIPES, Recipe, load_recipes, ternary_oxide_systems
from kilnflow.core.calibration.text_mined import all_reports
from kilnflow.core.documents import Route
from kilnflow.core.errors import KilnflowError
from kilnflow.launch import api

LAB_BOOK = """Recipes that worked
Target;Precursors;Temperature (°C);DOI
BaTiO3;BaCO3 + TiO2;1 100;10.1/a
LaNbO4;La2O3, Nb2O5;;
LaGaO3;0.5 La2O3 + 0.5 Ga2O3 -> LaGaO3;1.300,5;
LiCoO2;Li2CO3 + Co3O4 + O2;850;
La5Nb7O3;La2O3 + Nb2O5;900;
SrTiO3;SrCO3 + TiO2;1900;
"""


def summary(*recipes, **options):
    return {row["quantity"]: row for row in api.calibrate(*recipes, **options)}


def test_the_papers_calibration_is_reproduced(mp_reference):
    found, rows = summary(reference=mp_reference.source), api.export("calibration")
    with PAPER_RECIPES.fetch().open() as stream:
        recipes = zip(load_recipes().recipes, csv.DictReader(stream), strict=True)
        published = {(recipe.target, *recipe.precursors, recipe.temperature): row for recipe, row in recipes}

    def median_difference(column):
        theirs = [
            float(published[row["target"], *sorted(row["reactants"]), row["temperature"]][column]) for row in rows
        ]
        return np.median(np.abs([row[column] for row in rows] - np.array(theirs)))

    print({column: median_difference(column) for column in ("gamma_obs", "gamma_opt")})
    assert len(rows) == found["recipes"]["value"] >= 2490
    assert median_difference("gamma_obs") <= 0.002 and median_difference("gamma_opt") <= 0.003
    assert all(row["gamma_opt"] <= row["gamma_obs"] for row in rows)
    assert found["observed_under_bound"]["value"] == pytest.approx(0.92, abs=0.005)
    assert [found[share]["value"] for share in ("optimal", "near_optimal")] == pytest.approx([0.41, 0.63], abs=0.025)
    assert found["max_gamma"]["value"] == pytest.approx(0.1, abs=0.005)
    assert found["loss"]["refitted"] < found["loss"]["value"]
    for term in ("dg_rxn", "c1", "c2"):
        assert found[f"{term}_weight"]["low"] < found[f"{term}_weight"]["value"] < found[f"{term}_weight"]["high"]


def test_a_labs_table_calibrates_the_builders():
    Path("lab.csv").write_text(LAB_BOOK)
    found = summary("lab.csv", reference="bundled")
    assert {name: row["value"] for name, row in found.items() if name.startswith("dropped")} == {
        "dropped: no balance from two precursors": 1,
        "dropped: the target is not in the reference": 1,
        "dropped: outside 300 to 2000 K": 1,
    }
    assert summary("lab.csv", reference="bundled") == found
    rows = api.export("calibration")
    assert [(row["temperature"], row["dois"]) for row in rows] == [(1373.15, ["10.1/a"]), (1073, []), (1573.65, [])]

    api.assess(["BaTiO3", "Ba2TiO4", "LaNbO4", "BaTi7O2"], reference="bundled", max_atoms=5)
    assert [tuple(row.values())[:4] for row in api.export("systems")] == [("Ba-O-Ti", 2, 2, 3), ("La-Nb-O", 1, 1, 1)]
    api.build(calibrated=True)
    row = api.export("gamma_opt", {"formula": "BaTiO3"})[0]
    assert row["gamma_opt"] == pytest.approx(
        sum(found[f"{t}_weight"]["refitted"] * row[t] for t in ("dg_rxn", "c1", "c2"))
    )
    assert row["provenance"]["criteria"]["max_gamma"] == found["max_gamma"]["refitted"]


def test_screen_takes_the_systems_of_a_recipe_table():
    Path("lab.csv").write_text("target,precursors\nLaNbO4,La2O3 + Nb2O5\nLa3NbO7,La2O3 + Nb2O5\nCuInS2,Cu2S + In2S3\n")
    rows = api.screen(systems_of="lab.csv", reference="bundled", formulas=1, max_atoms=6)
    assert [row["chemsys"] for row in rows] == ["La-Nb-O"]


def test_the_fit_recovers_the_weights_that_chose_the_recipes():
    rng, truth, recipes = np.random.default_rng(0), np.array([0.5, 0.1, 0.4]), []
    for number in range(150):
        metrics = rng.normal(0, 0.1, (6, 3))
        routes = [Route(reactants=[], products=[], coefficients=[], dg_rxn=[a], c1=[b], c2=[c]) for a, b, c in metrics]
        recipe, observed = (
            Recipe(target=str(number), precursors=[], temperature=900),
            routes[(metrics @ truth).argmin()],
        )
        recipes.append(EvaluatedRecipe(recipe=recipe, energy_above_hull=0, observed=observed, alternatives=routes))
    assert summarise(recipes)["refitted"]["weights"] == pytest.approx(truth, abs=0.03)


def test_every_text_mined_report_is_kept_or_counted(shared):
    recipes, dropped = load_recipes("text-mined")
    assert len(recipes) + dropped.total() == len(all_reports()) == 30031
    assert len(dropped) == 6 and 2000 < len(recipes) < 4000
    assert any(r.target == "BaTiO3" and r.precursors == ["BaCO3", "TiO2"] and r.temperature == 1073 for r in recipes)
    assert len(ternary_oxide_systems(load_recipes("paper").recipes)) == 550


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("target;precursors;temperature\nBaTiO3;BaCO3 + TiO2;1,100", "thousands separator"),
        ("target,note\nBaTiO3,x", "precursors or reaction"),
        ("target,precursors\nBaTiO3,BaCO3 + Ti02", "line 2.*zero for the letter O"),
        ("target,precursors,temperature (F)\nBaTiO3,BaCO3 + TiO2,2000", "temperature_c"),
        ("target,precursors\nBaTiO3,BaCO3 + ZrO2", "No recipe is left"),
    ],
)
def test_a_bad_table_is_refused(text, words):
    Path("lab.csv").write_text(text)
    with pytest.raises(KilnflowError, match=words):
        api.calibrate("lab.csv", reference="bundled")
