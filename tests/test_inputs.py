import gzip
import io
import json
import zipfile
from pathlib import Path

import ase.io
import pytest
from helpers import perovskite, rattled, rock_salt
from pymatgen.io.cif import CifWriter

from kilnflow.core.errors import KilnflowError
from kilnflow.core.io.inputs import read_candidates
from kilnflow.core.io.output import write_csv, write_table
from kilnflow.core.neighbours import find_pairs

START = rattled(perovskite(), 0)


def read(*inputs):
    return list(read_candidates(inputs))


def cif(structure, **options):
    return str(CifWriter(structure, **options))


WRITERS = {
    "pymatgen.cif": lambda name: Path(name).write_text(cif(START.to_structure())),
    "charged.CIF": lambda name: Path(name).write_text(cif(START.to_structure().add_oxidation_state_by_guess())),
    "windows.cif": lambda name: Path(name).write_text(cif(START.to_structure()), encoding="utf-8-sig", newline="\r\n"),
    "packed.cif.gz": lambda name: Path(name).write_bytes(gzip.compress(cif(START.to_structure()).encode())),
    "ase.cif": lambda name: ase.io.write(name, START.to_atoms()),
    "POSCAR": lambda name: START.to_structure().to(name),
    "cell.vasp": lambda name: ase.io.write(name, START.to_atoms()),
    "cell.extxyz": lambda name: ase.io.write(name, START.to_atoms()),
    "cell.json": lambda name: START.to_structure().to(name),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_crystal(name):
    WRITERS[name](name)
    (candidate,) = read(name)
    assert (candidate.name, candidate.formula, candidate.status) == (name, "SrTiO3", "ok")
    distances = sorted(find_pairs(candidate.structures[0], 4).distances)
    assert distances == pytest.approx(sorted(find_pairs(START, 4).distances), abs=1e-3)


def test_a_cifs_symmetry_is_expanded():
    Path("a.cif").write_text(cif(rock_salt().to_structure(), symprec=0.1))
    assert len(read("a.cif")[0].structures[0]) == 8


@pytest.mark.parametrize("lost_lines", [1, 5, 12, 100])
def test_a_truncated_cif_in_a_zip_is_one_row(lost_lines):
    whole = cif(START.to_structure())
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("a.cif", whole)
        archive.writestr("b.cif", "\n".join(whole.splitlines()[:-lost_lines]))
        archive.writestr("sub/c.cif", whole)
        archive.writestr("__MACOSX/._a.cif", "\0")
        archive.writestr("notes.txt", "Three structures.")
    rows = read("set.zip")
    assert [(row.name, row.status) for row in rows] == [("a.cif", "ok"), ("b.cif", "unreadable"), ("sub/c.cif", "ok")]
    assert rows[1].reason


def test_odd_occupancies():
    mixed = perovskite("La", "Mn").to_structure().replace(0, {"La": 0.7, "Sr": 0.3})
    Path("mixed.cif").write_text(cif(mixed))
    Path("double.cif").write_text(cif(perovskite().to_structure()).replace("0.00000000  1\n", "0.00000000  2\n", 1))
    disordered, impossible = read("mixed.cif", "double.cif")
    assert (disordered.formula, disordered.status) == (
        "Sr3La7Mn10O30",
        "unsupported",
    ) and "disordered" in disordered.reason
    assert impossible.status == "unreadable" and "Site Sr0 has an occupancy of 2" in impossible.reason


def test_a_damaged_frame_spares_the_others():
    ase.io.write("frames.extxyz", [START.to_atoms()] * 3)
    lines = Path("frames.extxyz").read_text().splitlines(keepends=True)
    Path("frames.extxyz").write_text("".join(lines[:10] + lines[11:]))
    assert [row.status for row in read("frames.extxyz")] == ["ok", "unreadable", "ok"]


def test_files_of_one_name_stay_apart():
    for folder in ("a", "b"):
        Path(folder).mkdir()
        START.to_structure().to(f"{folder}/POSCAR")
    assert (
        [row.name for row in read("a", "b")]
        == [row.name for row in read("a/POSCAR", "b/POSCAR")]
        == ["a/POSCAR", "b/POSCAR"]
    )


def test_json_lists_and_objects_in_memory():
    Path("list.json").write_text(json.dumps([START.to_structure().as_dict(), {"energy": 1}]))
    rows = read("list.json", START, START.to_atoms(), START.to_structure())
    assert [row.formula for row in rows] == ["SrTiO3", None, "SrTiO3", "SrTiO3", "SrTiO3"]


def test_lists_and_tables_of_formulas():
    Path("list.txt").write_text("# mine\nBaTiO3\n\nBaXO3\n")
    Path("table.csv").write_text(
        "Title\nName;Formula;formation_energy_per_atom;volume;nsites\nfirst;MgO2;-1,5;30;3\n;CaO;;;\nlast;SrO;?;1;1\n"
    )
    rows = read("list.txt", "table.csv")
    assert [(row.name, row.status) for row in rows] == [
        ("BaTiO3", "ok"),
        ("BaXO3", "unreadable"),
        ("first", "ok"),
        ("CaO", "ok"),
        ("last", "unreadable"),
    ]
    assert (rows[2].formation_energy_per_atom, rows[2].volume_per_atom) == (-1.5, 10)
    assert rows[3].is_bare_formula and "table.csv, line 5" in rows[4].reason


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("missing.cif", "no file or folder"),
        ("BATIO3.CIF", "no file or folder"),
        ("gen2/", "no file or folder"),
        ("cifs", "a file's name"),
        ("BaXO3", '"X" is not an element'),
    ],
)
def test_a_mistyped_input_is_refused_before_any_is_read(text, words):
    with pytest.raises(KilnflowError, match=words):
        read_candidates(["MgO", text])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "lists no formulas"),
        ("formula,name\n", "lists no formulas"),
        ("material,energy\nMgO,-3", "none is named formula"),
        ("formula,formation energy\nMgO,-3", "name it formation_energy_per"),
    ],
)
def test_an_empty_table_or_a_misnamed_column_is_not_silently_ignored(text, words):
    Path("table.csv").write_text(text)
    with pytest.raises(KilnflowError, match=words):
        read("table.csv")


def test_users_text_stays_text():
    rows, as_csv, as_table = [{"name": "=1+1 [red]\x1b[2J", "gamma": -0.1}], io.StringIO(), io.StringIO()
    write_csv(rows, ["name", "gamma"], as_csv)
    write_table(rows, ["name", "gamma"], as_table)
    assert as_csv.getvalue().splitlines()[1] == "'=1+1 [red]\x1b[2J,-0.1"
    assert as_table.getvalue().splitlines()[-1].split() == ["=1+1", "[red]", "[2J", "-100"]
