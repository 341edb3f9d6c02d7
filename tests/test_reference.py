import json
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import crystal, rock_salt, web_server
from monty.serialization import dumpfn
from pymatgen.entries.computed_entries import ComputedStructureEntry

from kilnflow.core.documents import GroundState
from kilnflow.core.downloads import PinnedFile, git_blob_id
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.reference import load_reference, sources
from kilnflow.core.thermo.conditions import Conditions
from kilnflow.core.thermo.routes import find_routes
from kilnflow.core.thermo.selectivity import Criteria, rank_routes
from kilnflow.core.thermo.shelf import on_shelf
from kilnflow.core.thermo.stability import assess_stability

HEADER = "formula,formation_energy_per_atom,volume_per_atom,energy_per_atom"
ROWS = ["Mg,0,23.0,-1.6", "O2,0,13.5,-4.9", "MgO,-3.0,9.6,-6.25", "Mg2O2,-2.9,11.0,-6.15", "MgO2,-1.9,9.7,-5.7"]
MGO = parse_formula("MgO")


def reference_of(*lines, encoding="utf-8"):
    Path("reference.csv").write_bytes("\n".join(lines).encode(encoding))
    return load_reference("reference.csv")


def test_keeps_the_lowest_polymorph():
    reference = reference_of(HEADER, *ROWS)
    assert len(reference) == 4
    assert reference.get(MGO)[1:3] == (-3.0, 9.6)
    assert reference.elemental_energy(MGO) == pytest.approx(-3.25)


def test_digest_ignores_order_and_sees_an_edit():
    digest = reference_of(HEADER, *ROWS).digest
    assert reference_of(HEADER, *random.Random(0).sample(ROWS, len(ROWS))).digest == digest
    assert reference_of(HEADER, *ROWS[:-1], "MgO2,-1.8,9.7,-5.7").digest != digest


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spreadsheets_copy_is_the_same_reference(encoding):
    header = "Formula;Formation energy per atom (eV/atom);Volume per atom [Å³];ENERGY_PER_ATOM\r"
    rows = [row.replace(",", ";").replace(".", ",") + "\r" for row in ROWS]
    saved = reference_of("Phases étudiées;;;", ";;;", header, *rows, ";;;", "", encoding=encoding)
    assert saved.digest == reference_of(HEADER, *ROWS).digest


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["formula,volume_per_atom", "Mg,23"], "no column formation_energy_per_atom"),
        ([HEADER, "MgO,abc,9.6,"], 'line 2: formation_energy_per_atom is "abc"'),
        ([HEADER, "MgO,-3,,"], "line 2: volume_per_atom is missing"),
        ([HEADER, "MgO,-3000,9.6,"], "cannot be in eV/atom"),
        ([HEADER, "MgO,-3,0,9,6,"], "more cells"),
        ([HEADER, "MgQ,-3,9.6,"], 'line 2.*"Q" is not an element'),
        (["formula,formation_energy_per_atom (meV/atom),volume_per_atom"], "is in mev/atom"),
        (
            [f"{HEADER},run_type,material_id", "Mg,0,23,,GGA,mp-1", "MgO,-3,9.6,,r2SCAN,mp-2"],
            r"mp-2\) is marked r2SCAN",
        ),
        ([HEADER, "K49Tl108,-0.2,35,", "Fe203,-1.7,10,"], "line 3.*seems to be Fe2O3"),
        ([HEADER], "no phases"),
    ],
)
def test_a_bad_file_is_refused_by_line(lines, words):
    with pytest.raises(KilnflowError, match=words):
        reference_of(*lines)


def test_relaxed_energies_need_the_elements_energies():
    reference = reference_of(HEADER, "Mg,0,23,", "O,0,13,")
    with pytest.raises(KilnflowError, match="no energy_per_atom for Mg"):
        reference.elemental_energy(MGO)


def test_pymatgen_entries():
    def entries(**parameters):
        cells = [crystal("Mg", 2.8, [[0, 0, 0]]), crystal("O", 2.4, [[0, 0, 0]]), rock_salt()]
        listed = [
            ComputedStructureEntry(cell.to_structure(), energy, parameters=parameters, entry_id=f"id-{len(cell)}")
            for cell, energy in zip(cells, [-1.6, -4.9, -12.5], strict=True)
        ]
        dumpfn(listed, "entries.json.gz")
        return load_reference("entries.json.gz")

    assert entries().get(MGO)[1:3] == pytest.approx((-3.0, 4.25**3 / 8))
    with pytest.raises(KilnflowError, match=r"id-1 \(Mg\) is marked r2SCAN"):
        entries(run_type="r2SCAN")
    with pytest.raises(KilnflowError, match="uncorrected"):
        entries(run_type="GGA")


def test_the_papers_snapshot_is_downloaded_once_and_checked(monkeypatch, tmp_path):
    record = {"material_id": "mp-1", "energy_per_atom": -4.0, "volume": 80.0, "nsites": 4, "theoretical": None}
    content = json.dumps({"Cs2O2": record | {"formation_energy_per_atom": -1.2, "tm_precursor": True}}).encode()
    pinned = PinnedFile("owner/name", "0" * 40, "data/mp_solids_data.json", git_blob_id(content))
    monkeypatch.setattr(sources, "PAPER_SNAPSHOT", pinned)
    monkeypatch.setenv("KILNFLOW_CACHE", str(tmp_path))
    cut_short = (200, content[:20], {"Content-Length": str(len(content))})
    replies = iter([(404, b""), cut_short, (200, content + b" "), (503, b""), (200, content)])
    with web_server(lambda path, headers: next(replies)) as url:
        monkeypatch.setenv("KILNFLOW_MIRROR", url)
        for words in ("404", "Could not get", "hash differs"):
            with pytest.raises(KilnflowError, match=words):
                load_reference("paper")
            assert not any(tmp_path.iterdir())
        load_reference("paper")
    assert load_reference("paper").get(parse_formula("CsO"))[1:] == (-1.2, 20.0, -4.0, "mp-1", None, True)


def test_the_shelf_rule(bundled):
    def shelved(text):
        return on_shelf(bundled.get(parse_formula(text)), bundled)

    assert all(map(shelved, ["O2", "BaCO3", "La(OH)3", "La2O3", "Co3O4", "BaO2", "BaTiO3", "Ti", "CrO3"]))
    assert not any(map(shelved, ["SrO10", "LiO8", "LaHO", "NbO3", "LaNbO4"]))


def test_the_bundled_table_agrees_with_the_paper(bundled, paper_materials):
    assert sources.BUNDLED_TABLE.stat().st_size < 5e6
    differences, agreements = [], []
    for formula, paper in paper_materials.items():
        energy, volume = paper["formation_energy_per_atom"], paper["volume"] / paper["nsites"]
        state = GroundState(name=formula, formula=formula, formation_energy_per_atom=energy, volume_per_atom=volume)
        stability = assess_stability(state, bundled)
        best = rank_routes(find_routes(stability, bundled, Conditions()), Criteria(), best=1)
        verdict = Criteria().verdict(stability.energy_above_hull, best[0]["gamma"] if best else None)
        differences.append(abs(stability.energy_above_hull - paper["hull_energy"]))
        agreements.append((verdict == "plausible") == (paper["hull_energy"] < 0.1 and paper["gamma"] < 0.1))
    median, tail = np.percentile(differences, [50, 90])
    print(f"E_hull: median {median:.4f}, 90th percentile {tail:.4f} eV/atom; same verdict {np.mean(agreements):.3f}")
    assert median <= 0.004 and tail <= 0.025
    assert np.mean(agreements) >= 0.9
