import base64
import csv
import gzip
import json
import re
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import skip_outside_ci
from helpers import kilnflow, perovskite, rattled, rock_salt, rows_of, supercell
from pymatgen.analysis.phase_diagram import PDEntry, PhaseDiagram
from pymatgen.core import Composition, Structure

from kilnflow.core.calibration import recipes
from kilnflow.core.crystal import Crystal
from kilnflow.core.documents import Candidate
from kilnflow.core.downloads import git_blob_id
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.reference.sources import BUNDLED_TABLE
from kilnflow.core.report import paper
from kilnflow.core.report.chemistry import phase_diagram
from kilnflow.core.thermo.hull import hull_of
from kilnflow.flows import AssessmentMaker
from kilnflow.launch import api
from kilnflow.launch.report import report
from kilnflow.launch.reproduction import AlreadyRelaxedMaker, reproduce
from kilnflow.makers import ScoreMaker

AWKWARD_NAME = "</script><b id=\"bold\">{{ 7 * 7 }} & 'x'.cif"
FIGURES = ["1", "2", "3", "4", "5", "6", "s1", "s2", "s3"]
RECIPES = "target,precursors,temperature\nLaNb3O9,La2O3+Nb2O5,1273\nBaTiO3,BaCO3+TiO2,1200\n"
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def candidate(reference, formula, above_hull, structure=None, name=None, **scores):
    parsed = parse_formula(formula)
    return Candidate(
        name=name or formula,
        formula=str(parsed),
        formation_energy_per_atom=hull_of(reference, parsed.elements).decompose(parsed)[0] + above_hull,
        volume_per_atom=14.0,
        structures=[structure] if structure else [],
        given_scores=scores,
    )


def mirrored(base):
    """The same atoms in a left-handed cell."""
    return Crystal(numbers=base.numbers, lattice=base.lattice[[1, 0, 2]], frac_coords=base.frac_coords[:, [1, 0, 2]])


def fill(store, candidates, reference="bundled", **makers):
    maker = AssessmentMaker(reference=reference, relax=AlreadyRelaxedMaker(), score=ScoreMaker(models=[]), **makers)
    with api.open_store(store) as results:
        return api.run(maker.make_batches(candidates), results)


@pytest.fixture(scope="module")
def campaign(tmp_path_factory, bundled):
    """A store with 46 materials of every kind, two recipes, and its report."""
    folder, rng = tmp_path_factory.mktemp("campaign"), np.random.default_rng(0)
    formulas = [
        f"Ba{a}{metal}{b}O{a + 2 * b}" for metal in ("Ti", "Zr") for a in (5, 7, 11, 13) for b in (1, 2, 3, 4, 6)
    ]
    candidates = [
        candidate(bundled, formula, rng.uniform(0, 0.2), mine=rng.random(), yours=rng.random(), tsdnn=0.9)
        for formula in formulas
    ]
    candidates += [
        candidate(bundled, "BaTiO3", -0.3, mirrored(rattled(perovskite("Ba"), 1)), AWKWARD_NAME, mine=0.99),
        candidate(bundled, "MgO", 0.15, rock_salt()),
        candidate(bundled, "Mg3O4", 0.3),
        candidate(bundled, "BaSrTi2O6", 0.02),
        candidate(bundled, "Ti", 0.02),
        Candidate(name="broken.cif", status="unreadable", reason="It is cut short."),
    ]
    rows = fill(folder / "store.db", candidates)
    (folder / "recipes.csv").write_text(RECIPES)
    api.calibrate(folder / "recipes.csv", reference="bundled", store=folder / "store.db")
    report(folder / "report.html", store=folder / "store.db", export=folder / "export")
    return folder, rows


def table(path):
    with Path(path).open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def contents(page):
    """The materials of a report, each with its details, and its systems."""
    text = Path(page).read_text(encoding="utf-8")
    data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text)[1])
    details = {}
    for block in re.findall(r'<script id="block-\d+"[^>]*>(.*?)</script>', text):
        details |= json.loads(gzip.decompress(base64.b64decode(block)))
    rows = [dict(zip(data["columns"], row, strict=True)) | details[str(n)] for n, row in enumerate(data["rows"])]
    return rows, data["systems"]


def test_the_report_holds_every_material_with_its_chemistry(campaign):
    folder, rows = campaign
    shown, systems = contents(folder / "report.html")
    assert [row["name"] for row in shown] == [row["name"] for row in rows] and len(rows) == 46
    for row, material in zip(shown, rows, strict=True):
        assert [product[0] for product in row["decomposition"]] == [p["formula"] for p in material["decomposition"]]
        if material["gamma_opt"] is not None:
            reaction, _, dg_rxn, _, _, gamma = row["recipes"][0]
            assert (reaction, gamma) == (material["reaction"], pytest.approx(material["gamma_opt"], abs=1e-5))
            assert row["interface"]["route"][1] == pytest.approx(1000 * dg_rxn, abs=0.06)
    assert {system for system, diagram in systems.items() if diagram} == {"Ba-O-Ti", "Ba-O-Zr", "Mg-O"}


def test_the_report_needs_no_other_file_and_keeps_names_as_text(campaign):
    text = (campaign[0] / "report.html").read_text(encoding="utf-8")
    assert len(re.findall(r'src="data:image/png', text)) == len(re.findall(r"\bsrc=", text)) == len(FIGURES)
    assert set(re.findall(r"https?://[^\s\"']+", text)) == {"http://www.w3.org/2000/svg"}
    assert "<b id=" not in text and contents(campaign[0] / "report.html")[0][0]["name"] == AWKWARD_NAME


def test_figures_and_tables_are_exported_in_the_papers_layouts(campaign):
    folder, rows = campaign[0] / "export", campaign[1]
    assert all((folder / f"figure_{number}.png").read_bytes()[1:4] == b"PNG" for number in FIGURES)
    recipes, materials = table(folder / "table_s1.csv"), table(folder / "table_s2.csv")
    assert ",".join(recipes[0]) == "target,hull_energy,rxn,dG_rxn,temperature,c1,c2,gamma_obs,gamma_opt"
    assert ",".join(materials[0]) == "target,hull_energy,gamma,predictions/TSDNN,predictions/mine,predictions/yours"
    assert [recipe["target"] for recipe in recipes] == ["La1Nb3O9", "Ba1O3Ti1"]
    assert [float(m["hull_energy"]) for m in materials] == [row["energy_above_hull"] for row in rows[:45]]
    assert materials[0]["predictions/mine"] == "0.99" and materials[0]["predictions/yours"] == ""
    counts = [int(row["materials"]) for row in table(folder / "table_2.csv")]
    assert counts[0] == 45 and counts[-1] == sum(row["verdict"] == "plausible" for row in rows)
    stored = api.export("assessment", {"quantity": "roc_auc"}, campaign[0] / "store.db")
    exported = [float(row["value"]) for row in table(folder / "assessment.csv") if row["quantity"] == "roc_auc"]
    assert exported == [row["value"] for row in stored] and len(stored) == 3


def test_a_report_says_what_it_lacks(bundled, caplog):
    reference = Path(shutil.copy(BUNDLED_TABLE, "reference.csv.xz"))
    fill("one.db", [candidate(bundled, "Ba5TiO7", 0.01)], str(reference))
    reference.unlink()
    files = [row["file"] for row in report(store="one.db", export="out", figure_format="PDF")]
    assert [file for file in files if file.endswith(".pdf")] == ["out/figure_3.pdf", "out/figure_s1.pdf"]
    assert Path("out/figure_3.pdf").read_bytes().startswith(b"%PDF")
    assert Path("report.html").read_text(encoding="utf-8").count("Not drawn") == 7
    (row,), systems = contents("report.html")
    assert "interface" not in row and row["recipes"] and systems == {"Ba-O-Ti": None}
    assert "no reference file" in caplog.text

    report(store="one.db", reference="bundled")
    assert "interface" in contents("report.html")[0][0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"output": "store.db"}, "must end in .html"),
        ({"figure_format": "gif"}, "png or pdf"),
        ({"export": "store.db"}, "need a folder"),
        ({"store": "absent.db"}, "no store"),
        ({"query": {"chemsys": "Na-O"}}, "No material matches"),
        ({}, "store is empty"),
    ],
)
def test_bad_options_are_refused(options, words):
    api.open_store("store.db").close()
    with pytest.raises(KilnflowError, match=words):
        report(**{"store": "store.db"} | options)


@pytest.mark.parametrize("system", ["La-Nb-O", "Ba-Cu-O", "Mn-O", "Ag-K-W"])
def test_phase_diagrams_match_pymatgen(bundled, system):
    phases = bundled.phases_within(system.split("-"))
    entries = [(Composition(str(phase.formula)), phase) for phase in phases]
    theirs = PhaseDiagram([PDEntry(c, c.num_atoms * p.formation_energy_per_atom, str(p.formula)) for c, p in entries])
    facets = [[theirs.qhull_entries[index].name for index in facet] for facet in theirs.facets]
    ours = phase_diagram(bundled, system.split("-"))
    names = [name for name, _ in ours["phases"]]
    assert set(names) == {entry.name for entry in theirs.stable_entries}
    ties = {frozenset((a, b)) for facet in facets for a in facet for b in facet if a != b}
    assert {frozenset((names[a], names[b])) for a, b in ours["ties"]} == ties


@pytest.mark.slow
def test_the_command_reports_on_part_of_a_store(campaign):
    store = campaign[0] / "store.db"
    before = api.export("assessment", store=store)
    kilnflow("report", "--store", store, "-o", "zr.html", "--query", '{"chemsys": "Ba-O-Zr"}', "--export", "zr")
    assert len(contents("zr.html")[0]) == int(table("zr/table_2.csv")[0]["materials"]) == 20
    assert api.export("assessment", store=store) == before


@pytest.mark.slow
def test_reproduction_scores_the_papers_structures_once_they_are_there(shared, monkeypatch):
    def publish(file, content):
        path = Path("mirror", file.repository, file.commit, f"small/{Path(file.path).name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return replace(file, path=f"small/{path.name}", git_blob=git_blob_id(content))

    structures = {"Ba1O3Ti1": perovskite("Ba"), "La1O3Ga1": supercell(perovskite("La", "Ga"), 2, 1, 1)}
    structures["Mg1O1"] = rock_salt()  # generated, but not among the paper's results
    predictions = dict.fromkeys(["SynthNN", "PU-CGNF", "PU-CGCNN", "SynCoTrain", "TSDNN"], 0.125)
    values = {"nsites": 5, "volume": 61.2, "formation_energy_per_atom": -3, "hull_energy": 0, "gamma": 0}
    results = dict.fromkeys(["Ba1O3Ti1", "Ga1La1O3", "Ba3Fe2O6"], values | {"predictions": predictions})
    expected = api.score(list(structures.values())[:2])
    monkeypatch.setenv("KILNFLOW_MIRROR", "mirror")
    monkeypatch.setattr(paper, "RESULTS", publish(paper.RESULTS, json.dumps(results).encode()))
    s1 = publish(
        recipes.PAPER_RECIPES, b"target,hull_energy,rxn,gamma_obs,gamma_opt\nBaTiO3,0,BaO + TiO2 -> BaTiO3,0,0"
    )
    for module in (paper, recipes):
        monkeypatch.setattr(module, "PAPER_RECIPES", s1)

    def run():
        rows = reproduce("out", reference="bundled", models=["synthnn", "syncotrain", "tsdnn"])
        return {row["quantity"]: row for row in rows}, {row["target"]: row for row in table("out/table_s2.csv")}

    rows, scores = run()
    assert "structures are missing" in rows["Predicted synthesizable: TSDNN (published scores)"]["explanation"]
    assert "so 1 published scores" in rows["Predicted synthesizable: SynthNN"]["explanation"]
    assert [row["predictions/TSDNN"] for row in scores.values()] == ["0.125"] * 3

    with zipfile.ZipFile("cifs.zip", "w") as archive:
        for formula, each in structures.items():
            name = f"cifs_relaxed/gen_{formula}_{len(each)}_1_chgnet_relaxed.cif"
            archive.writestr(name, each.to_structure().to(fmt="cif"))
    monkeypatch.setattr(paper, "STRUCTURES", publish(paper.STRUCTURES, Path("cifs.zip").read_bytes()))
    rows, scores = run()
    assert len(scores) == 3
    for formula, row in zip(["Ba1O3Ti1", "Ga1La1O3"], expected, strict=True):
        assert float(scores[formula]["predictions/TSDNN"]) == pytest.approx(row["score_tsdnn"], abs=1e-5)
        assert float(scores[formula]["predictions/SynCoTrain"]) == pytest.approx(row["score_syncotrain"], abs=1e-5)
    assert scores["Ba3Fe2O6"]["predictions/TSDNN"] == scores["Ba1O3Ti1"]["predictions/PU-CGCNN"] == "0.125"
    assert "1 scores are copied" in rows["Predicted synthesizable: TSDNN (published scores)"]["explanation"]
    assert sorted(len(row.get("sites", [])) for row in contents("out/report.html")[0]) == [0, 5, 10]


@pytest.mark.slow
def test_one_command_rebuilds_the_paper(shared):
    rows = rows_of("reproduce", "--reference", shared / "data" / "mp_phases.csv.gz")
    assert [row["published"] for row in rows[:8]] == [2673, 377, 2050, 1326, 1929, 2627, 1057, 427]
    assert [row["rebuilt"] for row in rows[:6]] == [2673, 387, 2050, 1326, 1929, 2627]
    assert "250 published scores" in rows[1]["explanation"] and "changes 30 labels" in rows[1]["explanation"]
    assert ["published scores" in row["quantity"] for row in rows[1:6]] == [False, True, True, True, True]
    assert all(row["explanation"] for row in rows if row["published"] != row["rebuilt"])
    assert all(Path(f"reproduction/figure_{n}{kind}.png").exists() for n in FIGURES for kind in ("", "_published"))

    ours, theirs = table("reproduction/table_s2.csv"), table(next(shared.glob("mirror/**/table_s2.csv")))
    assert list(ours[0]) == list(theirs[0])
    hulls = {row["target"]: float(row["hull_energy"]) for row in ours}
    assert np.percentile([abs(hulls[row["target"]] - float(row["hull_energy"])) for row in theirs], 90) < 0.002


@pytest.fixture
def browse():
    """Opens a file in Chromium. The page must raise no error and ask for nothing else."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        skip_outside_ci("there is no chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)
        page, problems = browser.new_page(viewport={"width": 1500, "height": 1000}, offline=True), []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "request", lambda r: r.url.startswith(("data:", "blob:")) or r.is_navigation_request() or problems.append(r)
        )

        def open_file(path):
            page.goto(Path(path).absolute().as_uri())
            page.wait_for_selector("#details h2")
            return page

        yield open_file
        browser.close()
    assert not problems


def listed(page, column):
    return page.locator(f"#materials tbody td:nth-child({column})").all_text_contents()


def open_row(page, rank, title):
    page.click(f'tr[data-rank="{rank}"]')
    page.locator("#details h2 > span:first-child", has_text=re.compile(f"^{re.escape(title)}$")).wait_for()


@pytest.mark.slow
def test_the_shortlist_sorts_filters_and_pages_in_a_browser(campaign, browse):
    page, rows = browse(campaign[0] / "report.html"), campaign[1]
    assert listed(page, 3) == [row["name"] for row in rows[:30]] and not page.locator("#bold").count()
    page.click("#next")
    assert listed(page, 3) == [row["name"] for row in rows[30:]] and page.is_disabled("#next")

    page.click("[data-field=score_mine]")
    by_score = sorted(rows, key=lambda row: -row.get("score_mine", -1))
    assert listed(page, 3) == [row["name"] for row in by_score[:30]]
    page.click("[data-field=score_mine]")
    assert listed(page, 3)[0] == by_score[40]["name"]  # the lowest score, and not a material with none

    page.click("[data-field=rank]")
    page.select_option("[name=system]", "Ba-O-Zr")
    page.fill("[name=hull]", "120")
    chosen = [row for row in rows if row["chemsys"] == "Ba-O-Zr" and row["energy_above_hull"] < 0.12]
    assert listed(page, 2) == [row["formula"] for row in chosen] and 3 < len(chosen) < 20
    page.select_option("[name=verdict]", "unstable")
    assert listed(page, 2) == [row["formula"] for row in chosen if row["verdict"] == "unstable"]
    page.fill("[name=text]", "nothing (like this")
    assert page.text_content("#count") == "No material matches."


@pytest.mark.slow
def test_every_material_opens_in_a_browser(campaign, browse):
    page, rows = browse(campaign[0] / "report.html"), campaign[1]
    with page.expect_download() as download:
        page.click("text=Download CIF")
    saved = Structure.from_str(Path(download.value.path()).read_text(), "cif")
    given = Structure.from_dict(rows[0]["structure"])
    assert download.value.suggested_filename == "BaTiO3.cif" and saved.composition == given.composition
    assert saved.volume == pytest.approx(given.volume, abs=1e-3)
    assert np.sort(saved.distance_matrix, None) == pytest.approx(np.sort(given.distance_matrix, None), abs=1e-4)

    canvas = page.locator("#structure canvas")
    before = canvas.screenshot()
    canvas.drag_to(canvas, target_position={"x": 20, "y": 20})
    assert canvas.screenshot() != before

    for rank, row in enumerate(rows, start=1):
        if rank == 31:
            page.click("#next")
        open_row(page, rank, row["formula"] or row["name"])
        text = page.inner_html("#details")
        assert not re.search("NaN|undefined|null", text)
        assert ('class="route"' in text) == (row["gamma_opt"] is not None)
        assert ("selected" in text) == (row["chemsys"] in ("Ba-O-Ti", "Ba-O-Zr", "Mg-O"))
    assert "It is cut short." in text

    page.select_option("#system", "Ba-O-Zr")
    assert page.locator("#diagram circle.verdict").count() == 20
    page.locator("#diagram circle.verdict").last.click()
    page.wait_for_selector("#neighbourhood h3:text-is('Ba-O-Zr')")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 300).length") == len(FIGURES)
