import csv
from pathlib import Path

import ase.io
import numpy as np
import pytest
from helpers import kilnflow, perovskite, rattled, rows_of

SMALL = ("--formulas", 2, "--max-atoms", 8)


def test_screen_prints_a_ranked_table_and_export_repeats_it():
    table = kilnflow("screen", "la-nb-o", "--bundled", *SMALL).stdout
    rows = rows_of("export", "materials")
    assert len(rows) == 2 and "meV/atom" in table
    for line, row in zip(table.splitlines()[3:], rows, strict=True):
        assert line.split()[:3] == [row["formula"], row["verdict"], str(round(1000 * row["energy_above_hull"]))]
    exported = list(csv.DictReader(kilnflow("export", "gamma_opt", "--format", "csv").stdout.splitlines()))
    assert sorted(float(row["gamma_opt"]) for row in exported) == sorted(row["gamma_opt"] for row in rows)
    built = rows_of("build", "--max-energy-above-hull", 9, "--max-gamma", 9, "--max-disagreement", 9)
    assert [row["updated"] for row in built] == [2, 0, 2, 4]
    assert len(rows_of("export", "materials", "--query", '{"verdict": "plausible"}')) == 2


def test_a_failure_below_the_rows_of_the_table_is_tallied():
    rows = [f"La{n}NbO4,0,12" for n in range(2, 103)]
    Path("own.csv").write_text("\n".join(["formula,formation_energy_per_atom,volume_per_atom", "Xx2O,0,12", *rows]))
    result = kilnflow("assess", "own.csv", "--bundled", "--models", "none")
    assert "Xx2O" not in result.stdout and "Materials: 101 unstable, 1 unreadable." in result.stderr


def test_screen_scores_with_weights_from_the_mirror(shared):
    rows = rows_of("screen", "Ba-Cu-O", "--reference", shared / "data" / "mp_phases.csv.gz", *SMALL)
    scores = rows_of("score", *(row["formula"] for row in rows), "--models", "synthnn")
    assert [row["score_synthnn"] for row in rows] == pytest.approx([row["score_synthnn"] for row in scores])


def test_a_system_that_the_reference_lacks_is_refused_while_the_others_run():
    result = kilnflow("screen", "Po-Fe-O", "La-Fe-O", "--bundled", *SMALL, status=1)
    assert "no entry for elemental Po" in result.stderr
    assert {row["chemsys"] for row in rows_of("export", "materials")} == {"Fe-La-O"} and "La" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("screen La-Nb-O La-Xx-O --bundled", '"Xx" is not an element'),
        ("screen La-Nb-O --bundled --temperatures 900,2100", "2100 K is outside 300 to 2000"),
        ("screen La-Nb-O --bundled --reference mp", "not both"),
        ("screen La-Nb-O", "kilnflow fetch"),
        ("assess BaTiO3 --bundled --submit", "kilnflow init"),
        ("routes La5Nb7O3 --bundled", "kilnflow assess La5Nb7O3"),
        ("export materials", "no store at"),
        ("relax BaTiO3 -o out.extxyz", "not a structure"),
    ],
)
def test_refusals_name_the_cause_and_leave_nothing(arguments, words):
    result = kilnflow(*arguments.split(), status=1)
    assert words in result.stderr and "Traceback" not in result.stderr
    assert not result.stdout and not list(Path().iterdir())


def test_routes_lists_every_route_at_every_temperature():
    rows = rows_of("routes", "BaTiO3", "--bundled", "--temperatures", "900,1200", "--precursors", "BaCO3,BaO,TiO2")
    assert list(rows[0]) == [
        "temperature",
        "reaction",
        "reactants",
        "products",
        "dg_rxn",
        "c1",
        "c2",
        "gamma",
        "competitor",
        "impurities",
    ]
    assert {(row["temperature"], *row["reactants"]) for row in rows} == {
        (temperature, barium, "TiO2") for temperature in (900, 1200) for barium in ("BaO", "BaCO3")
    }
    assert [row["gamma"] for row in rows] == sorted(row["gamma"] for row in rows)


def test_relax_writes_every_structure_in_order():
    names = ['a "b".cif', "c.cif", "d.cif", "e.cif"]
    for name, start in zip(
        names, [rattled(perovskite(), 0), perovskite(), perovskite("Am"), perovskite("Ba")], strict=True
    ):
        start.to_structure().to(name)
    Path("c.cif").write_text("damaged")
    assert "c.cif has no frame" in kilnflow("relax", *names, "-o", "out.extxyz").stderr
    frames = [atoms.info for atoms in ase.io.read("out.extxyz", ":")]
    assert [(info["name"], info["status"]) for info in frames] == [
        (names[0], "converged"),
        ("d.cif", "unsupported"),
        ("e.cif", "converged"),
    ]
    assert frames[0]["steps"] > 0 and frames[0]["energy_per_atom"] < -8 and np.isnan(frames[1]["energy_per_atom"])
    assert [row["steps"] for row in rows_of("relax", "out.extxyz", "-o", "out.extxyz")] == [0, 0, 0]


def test_fetch_leaves_nothing_to_download(shared, monkeypatch, tmp_path):
    monkeypatch.setenv("KILNFLOW_CACHE", str(tmp_path / "cache"))
    Path("reference.csv").write_text("formula,formation_energy_per_atom,volume_per_atom\nMg,0,23\nO,0,13\nMgO,-3,9.6")
    kilnflow("fetch", "--reference", "reference.csv")
    monkeypatch.setenv("KILNFLOW_MIRROR", "nowhere")
    before = sorted(tmp_path.glob("cache/**/*"))
    assert rows_of("assess", "MgO", "--reference", "reference.csv")[0]["score_synthnn"] > 0
    assert sorted(tmp_path.glob("cache/**/*")) == before


def test_settings_come_from_the_working_folder():
    Path("kilnflow.yaml").write_text("store: mine.db\nreference: bundled\n")
    assert rows_of("assess", "BaTiO3")[0]["energy_above_hull"] == 0 and Path("mine.db").exists()
    Path("kilnflow.yaml").write_text("stoer: mongodb://me:secret@127.0.0.1\n")
    refusal = kilnflow("assess", "BaTiO3", status=1).stderr
    assert "stoer" in refusal and "secret" not in refusal
