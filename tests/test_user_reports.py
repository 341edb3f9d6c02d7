"""Troubles that users of similar tools have reported, from input to rows. Each stage's own tests hold the rest."""

import csv
import io
import random
import sys
import zipfile
from pathlib import Path

import bson
import pytest
from helpers import perovskite, rattled, rock_salt, supercell

from kilnflow.core.documents import Candidate
from kilnflow.core.io.output import write_csv, write_table
from kilnflow.core.relaxation.ground_state import find_ground_states
from kilnflow.core.relaxation.relax import conclude
from kilnflow.launch import api

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

HEADER = "formula,formation_energy_per_atom,volume_per_atom,energy_per_atom"


def write_reference(phases):
    rows = [",".join(str("" if value is None else value) for value in phase[:4]) for phase in phases]
    Path("reference.csv").write_text("\n".join([HEADER, *rows]))


def test_a_zip_gives_a_row_of_plain_numbers_for_each_file():
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name, crystal, end in [("a", rock_salt(), None), ("b", perovskite(), -90), ("c", perovskite(), None)]:
            archive.writestr(f"{name}.cif", crystal.to_structure().to(fmt="cif")[:end])
    materials = api.assess("set.zip", reference="bundled", models=[])
    write_csv(materials, list(materials[0]), text := io.StringIO())
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(text.getvalue()))}
    assert sorted(rows) == ["a.cif", "b.cif", "c.cif"]
    assert rows["b.cif"]["reason"] and rows["b.cif"]["energy_above_hull"] == ""
    for row in (rows["a.cif"], rows["c.cif"]):
        assert 0 <= float(row["energy_above_hull"]) < 0.05 and float(row["formation_energy_per_atom"]) < -2.5
        assert row["device"] in ("cpu", "cuda:0")


def test_every_energy_in_a_table_has_its_unit():
    row = {"energy_per_atom": -6.3139, "formation_energy_per_atom": -3.0, "energy_above_hull": 0.012}
    write_table([row], list(row), text := io.StringIO())
    _, units, _, values = text.getvalue().splitlines()
    assert units.split() == ["eV/atom", "eV/atom", "meV/atom"] and values.split() == ["-6.314", "-3.000", "12"]


def test_results_do_not_depend_on_the_order_of_the_reference(bundled):
    phases, results = list(bundled.phases_within(["La", "Nb", "O"])), []
    Path("a.csv").write_text(f"{HEADER}\nLa2Nb4O11,-3.1,14,\n")
    for seed in range(2):
        write_reference(random.Random(seed).sample(phases, len(phases)))
        results += api.assess("a.csv", reference="reference.csv", models=[], store=f"{seed}.db")
    assert results[0] == results[1] and results[0]["gamma_opt"] is not None


def test_a_missing_element_is_refused_before_anything_is_queued(bundled, mongo_uri):
    write_reference(bundled.phases_within(["La", "Fe", "O"]))
    api.init(mongo_uri)
    with pytest.raises(api.PartialFailure, match="elemental Yb") as refusal:
        api.screen(["Yb-Fe-O", "La-Fe-O"], reference="reference.csv", models=[], submit=True)
    assert "Fe-La-O" in str(refusal.value.rows) and "Yb" not in str(api.status())


def test_routes_need_one_core_and_no_cluster_runtime(monkeypatch):
    monkeypatch.setenv("KILNFLOW_CORES", "1")
    monkeypatch.setitem(sys.modules, "ray", None)  # importing it would raise
    assert {"Y2O3", "Mn2O3"} in [set(row["reactants"]) for row in api.routes("YMnO3", reference="bundled")]


def test_every_spelling_gets_the_same_score(shared):
    spellings = ["Ba3(FeO3)2", "Ba3Fe2O6", "O12 Fe4 Ba6", "Ba1.5FeO3", "Ba₃Fe₂O₆", "ba3fe2o6"]
    *rows, five_cations = api.score([*spellings, "(MgCoNiCuZn)O5"], "synthnn")
    assert [row["score_synthnn"] for row in rows] == pytest.approx([0.992] * len(spellings), abs=1e-3)
    assert 0 <= five_cations["score_synthnn"] <= 1


def test_the_space_group_is_that_of_the_relaxed_structure():
    start = rattled(supercell(rock_salt(), 2, 2, 1), 0, amplitude=0.15)
    (row,) = api.assess(start, reference="bundled", models=[], fmax=0.02)
    assert (start.space_group()[0], row["space_group"]) == ("P1", "Fm-3m")


def test_a_stored_relaxation_holds_its_last_frame_only():
    def after(steps):
        cell = supercell(perovskite(), 2, 2, 2)
        candidates = [Candidate(name="a", formula="SrTiO3", structures=[cell])]
        (state,) = find_ground_states(
            candidates, lambda _: iter([conclude(cell, -330, 0.01, True, steps)]), "MP2020", "cpu"
        )
        return len(bson.encode(state.model_dump()))

    assert after(1) == after(500) < 5000
