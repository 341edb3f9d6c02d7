import csv

import numpy as np
import pytest
from helpers import perovskite

from kilnflow.core.errors import KilnflowError
from kilnflow.launch.api import score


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


def test_synthnn_matches_the_authors_program(shared):
    with (shared / "golden" / "composition_scores.csv").open() as stream:
        golden = list(csv.DictReader(stream))
    scores = [row["score_synthnn"] for row in score([row["reduced_formula"] for row in golden])]
    assert len(scores) == 2673
    assert scores == pytest.approx([float(row["synthnn"]) for row in golden], abs=1e-5)


def test_synthnn_reads_brackets_and_knows_its_domain(shared):
    rows = score(["Ba3(FeO3)2", "Ca(OH)2", "CH3COOH", "Li0.5CoO2", "AmAlO3"])
    assert [row["score_synthnn"] for row in rows[:4]] == pytest.approx([0.9918, 0.7068, 0.8130, 0.1627], abs=1e-4)
    assert rows[4]["score_synthnn"] is None and "Am" in rows[4]["reason"]


def test_a_users_model_joins_by_name():
    rows = score(["MgO", perovskite(edge=4), perovskite()], ["test_predictors:Density"])
    assert [row["score_density"] for row in rows] == [None, pytest.approx(5 / 64), pytest.approx(5 / 3.94**3)]
    assert "needs an ordered structure" in rows[0]["reason"]


@pytest.mark.parametrize(("name", "words"), [("synthnet", "Choose from synthnn"), ("nowhere:Model", "Cannot import")])
def test_an_unknown_model_is_refused(name, words):
    with pytest.raises(KilnflowError, match=words):
        score("MgO", [name])
