"""Files in the styles of the programs that write them."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import perovskite, supercell
from openpyxl import Workbook

from kilnflow.core.calibration.recipes import load_recipes
from kilnflow.core.errors import KilnflowError
from kilnflow.core.io.inputs import read_candidates
from kilnflow.core.neighbours import find_pairs
from kilnflow.core.reference import load_reference

WURTZITE_OPERATIONS = [
    *("x, y, z", "-y, x-y, z", "-x+y, -x, z", "-x, -y, z+1/2", "y, -x+y, z+1/2", "x-y, x, z+1/2"),
    *("-y, -x, z", "-x+y, y, z", "x, x-y, z", "y, x, z+1/2", "x-y, -y, z+1/2", "-x, -x+y, z+1/2"),
]
QUOTED_OPERATIONS = "\n".join(f"   '{operation}'" for operation in WURTZITE_OPERATIONS)
NUMBERED_OPERATIONS = "\n".join(f"{n} '{operation}'" for n, operation in enumerate(WURTZITE_OPERATIONS, start=1))

VESTA_CIF = f"""
#======================================================================
# CRYSTAL DATA
#----------------------------------------------------------------------
data_VESTA_phase_1

_chemical_name_common                  'New structure'
_cell_length_a                         3.250000
_cell_length_b                         3.250000
_cell_length_c                         5.207000
_cell_angle_alpha                      90.000000
_cell_angle_beta                       90.000000
_cell_angle_gamma                      120.000000
_cell_volume                           47.630490
_space_group_name_H-M_alt              'P 63 m c'
_space_group_IT_number                 186

loop_
_space_group_symop_operation_xyz
{QUOTED_OPERATIONS}

loop_
   _atom_site_label
   _atom_site_occupancy
   _atom_site_fract_x
   _atom_site_fract_y
   _atom_site_fract_z
   _atom_site_adp_type
   _atom_site_U_iso_or_equiv
   _atom_site_type_symbol
   Zn1        1.0     0.333333     0.666667     0.000000    Uiso  ? Zn
   O1         1.0     0.333333     0.666667     0.382000    Uiso  ? O
"""
ICSD_CIF = f"""
#(C) A notice of copyright.
data_000000-ICSD
_database_code_ICSD 0
_chemical_name_systematic 'Zinc oxide'
_chemical_formula_structural 'Zn O'
_chemical_formula_sum 'O1 Zn1'
_citation_title
;
A study of zincite's structure at 20 °C
;
loop_
_citation_author_citation_id
_citation_author_name
primary 'Müller, A.'
_cell_length_a 3.250(1)
_cell_length_b 3.250(1)
_cell_length_c 5.207(2)
_cell_angle_alpha 90.
_cell_angle_beta 90.
_cell_angle_gamma 120.
_cell_formula_units_Z 2
_symmetry_space_group_name_H-M 'P 63 m c'
_symmetry_Int_Tables_number 186
loop_
_symmetry_equiv_pos_site_id
_symmetry_equiv_pos_as_xyz
{NUMBERED_OPERATIONS}
loop_
_atom_type_symbol
_atom_type_oxidation_number
Zn2+ 2
O2- -2
loop_
_atom_site_label
_atom_site_type_symbol
_atom_site_symmetry_multiplicity
_atom_site_Wyckoff_symbol
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
_atom_site_B_iso_or_equiv
_atom_site_occupancy
_atom_site_attached_hydrogens
Zn1 Zn2+ 2 b 0.3333 0.6667 0 . 1. 0
O1 O2- 2 b 0.3333 0.6667 0.3820(3) . 1. 0
#End of TTdata_000000-ICSD
"""
VESTA_POSCAR = """New structure
1.0
        3.2500000000         0.0000000000         0.0000000000
       -1.6250000000         2.8145825623         0.0000000000
        0.0000000000         0.0000000000         5.2070000000
   Zn    O
    2    2
Direct
     0.333333343         0.666666687         0.000000000
     0.666666627         0.333333313         0.500000000
     0.333333343         0.666666687         0.382000000
     0.666666627         0.333333313         0.882000000
"""
CONTCAR = """relaxed
  -47.63049
 1.0 0.0 0.0
 -0.5 0.8660254 0.0
 0.0 0.0 1.6021538
 Zn_pv/6a2f546d O_s/1c2b3d4e
 2 2 ! atoms
Selective dynamics
Direct
 0.333333 0.666667 0.0 F F F
 0.666667 0.333333 0.5 T T T
 0.333333 0.666667 0.382 T T T
 0.666667 0.333333 0.882 T T T

 0.0E+00 0.0E+00 0.0E+00
"""
FRAME = """4
Lattice="3.25 0 0 -1.625 2.81458 0 0 0 5.207" Properties=species:S:1:pos:R:3:forces:R:3 energy=-17.9 pbc="T T T"
Zn 0.0 1.87639 0.0 0 0 0
Zn 1.625 0.93819 2.6035 0 0 0
O 0.0 1.87639 1.98907 0 0 0
O 1.625 0.93819 4.59257 0 0 0
"""
NO_OPERATIONS = VESTA_CIF.replace(f"loop_\n_space_group_symop_operation_xyz\n{QUOTED_OPERATIONS}", "")
ZINCITE = {
    "vesta.cif": VESTA_CIF,
    "icsd.cif": ICSD_CIF,
    "three_decimals.cif": VESTA_CIF.replace("0.333333", "0.333").replace("0.666667", "0.667"),
    "group_by_name.cif": NO_OPERATIONS,
    "journal.cif": "data_global\n_journal_year 1990\n" + ICSD_CIF.replace("'O1 Zn1'", "?"),
    "vesta.vasp": VESTA_POSCAR,
    "CONTCAR": CONTCAR,
    "POSCAR_vasp4": VESTA_POSCAR.replace("New structure", "Zn O").replace("   Zn    O\n", ""),
    "ase.xyz": FRAME + "\n",
}


def read(name, text, **options):
    Path(name).write_text(text, **options)
    return list(read_candidates(name))


@pytest.mark.parametrize("name", ZINCITE)
def test_every_programs_file_gives_the_same_crystal(name):
    (candidate,) = read(name, ZINCITE[name], encoding="cp1252", newline="\r\n")
    assert (candidate.status, candidate.formula) == ("ok", "ZnO"), candidate.reason
    (crystal,) = candidate.structures
    assert crystal.volume_per_atom == pytest.approx(47.63 / 4, abs=1e-3)
    assert np.sort(find_pairs(crystal, 2.5).distances) == pytest.approx([1.974] * 6 + [1.989] * 2, abs=5e-3)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.cif", NO_OPERATIONS.replace("P 63 m c", "Q 6").replace(" 186", " ?"), '"Q 6" is unknown'),
        ("a.cif", VESTA_CIF.replace("? O", "? OH"), "OH or water as one site"),
        ("a.cif", ICSD_CIF.replace("'O1 Zn1'", "'H1 O1 Zn1'"), "leaves out atoms"),
        ("a.cif", VESTA_CIF + "Mg1 1.0 0.333333 0.666667 0 Uiso ? Mg\n", "Occupancy 2"),
        ("POSCAR", VESTA_POSCAR.replace("   Zn    O\n", ""), "does not name its elements"),
        ("POSCAR", VESTA_POSCAR[:100], "not a complete POSCAR"),
        ("a.xyz", "2\nwater, in part\nO 0 0 0\nH 0 0 1\n", "not periodic"),
        ("a.json", '{"seed": 1, "steps": 1000}', "not a structure"),
        ("a.json", "[]", "not a structure"),
    ],
)
def test_what_would_have_to_be_guessed_is_one_row_with_a_reason(name, text, words):
    (candidate,) = read(name, text)
    assert candidate.status == "unreadable" and words in candidate.reason


def test_a_large_cif_that_has_lost_its_last_atom_is_refused():
    lines = supercell(perovskite(), 4, 4, 3).to_structure().to(fmt="cif").splitlines()
    assert "cut short" in read("a.cif", "\n".join(lines[:-1]))[0].reason


def test_a_disordered_cifs_formula_may_be_rounded():
    text = ICSD_CIF.replace("'O1 Zn1'", "'Mg0.33 O1 Zn0.67'").replace(
        "0 . 1. 0", "0 . 0.667(4) 0\nMg1 Mg2+ 2 b 0.3333 0.6667 0 . 0.333(4) 0"
    )
    (candidate,) = read("a.cif", text)
    assert candidate.formula == "Mg333Zn667O1000" and "disordered" in candidate.reason


@pytest.mark.parametrize("count", ["", "four\n", "3\n", "5\n"])
@pytest.mark.parametrize("position", range(3))
def test_a_frame_with_a_wrong_count_spares_the_others(position, count):
    frames = [count + FRAME[2:] if index == position else FRAME for index in range(3)]
    assert [row.status == "ok" for row in read("a.xyz", "".join(frames))] == [index != position for index in range(3)]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_each_bad_file_among_a_thousand_is_one_row():
    good = perovskite().to_structure().to(fmt="cif").encode()
    bad = {7: b"", 100: b"\xff\xfe\0", 101: bytes(range(256)), 500: good[:-60], 999: good.replace(b"Sr", b"Zz")}
    with zipfile.ZipFile("set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(1000):
            archive.writestr(f"{number // 2:03}.cif", bad.get(number, good))  # each name twice
        corrupt = archive.infolist()[300].header_offset + 60
    content = bytearray(Path("set.zip").read_bytes())
    content[corrupt] ^= 0xFF
    Path("set.zip").write_bytes(content)
    rows = list(read_candidates("set.zip"))
    assert len(rows) == 1000
    assert {number for number, row in enumerate(rows) if row.status != "ok" and row.reason} == {300, *bad}


def test_a_folder_reports_a_dead_link_and_passes_over_a_table():
    Path("set").mkdir()
    Path("set/a.cif").symlink_to("gone.cif")
    Path("set/poscars.csv").write_text("formula\nMgO\n")
    assert [(row.name, row.status) for row in read_candidates("set")] == [("a.cif", "unreadable")]


def test_a_json_file_cannot_name_code_to_run():
    foreign = {"@module": "no_such_module", "@class": "Class"}
    record = perovskite().to_structure().as_dict()
    record["sites"][0]["properties"] = {"note": foreign}
    assert read("a.json", json.dumps(record))[0].formula == "SrTiO3"
    Path("entries.json").write_text(json.dumps([foreign]))
    with pytest.raises(KilnflowError, match="nor a list of pymatgen entries"):
        load_reference("entries.json")


def test_the_papers_column_names():
    header = "target,hull_energy,gamma,predictions/SynthNN,predictions/PU-CGNF\n"
    (row,) = read("a.csv", header + "Ba1O3Ti1,0,0.1,0.25,0.5\n")
    assert (row.formula, row.given_scores) == ("BaTiO3", {"synthnn": 0.25, "pu_cgnf": 0.5})
    Path("b.csv").write_text("target,rxn,dG_rxn,temperature\nBa1O3Ti1,2 TiO2 + 2 BaO -> 2 BaTiO3,-0.3,1273\n")
    (recipe,) = load_recipes("b.csv").recipes
    assert (recipe.target, recipe.precursors, recipe.temperature) == ("BaTiO3", ["BaO", "TiO2"], 1273)


@pytest.mark.parametrize("column", ["T (K)", "T (°C)", "Calcination temperature"])
def test_a_temperature_under_another_name_is_not_replaced_by_the_default(column):
    Path("a.csv").write_text(f"target,precursors,{column}\nBaTiO3,BaO + TiO2,900\n")
    with pytest.raises(KilnflowError, match="temperature_c"):
        load_recipes("a.csv")


def test_an_open_quotation_mark_does_not_swallow_the_rows_below():
    assert [row.name for row in read("a.csv", 'formula,name\nMgO,"two\nlines"')] == ["two lines"]
    with pytest.raises(KilnflowError, match="line 2 has a quotation mark"):
        read("a.csv", 'formula,name\nMgO,"first\nCaO,second\n')


def test_a_volume_with_a_thousands_comma_is_not_taken_for_a_decimal():
    (row,) = read("a.csv", 'formula,formation_energy_per_atom,volume,nsites\nMgO,-3.0,"1,229",128\n')
    assert row.status == "unreadable" and "thousands separator" in row.reason


def save_workbook(**sheets):
    workbook = Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save("book.xlsx")


def test_an_excel_workbook_is_read_as_its_table():
    header = ["Formula", "Formation energy per atom (eV/atom)", "volume_per_atom", "precursor"]
    table = [["Phases"], [], header, ["Mg", 0, 23, False], ["O₂", 0, 13.5, True], ["MgO", -3.05, 9.6, True]]
    save_workbook(notes=[["Read me"]], phases=table)
    rows = [(row.formula, row.formation_energy_per_atom) for row in read_candidates("book.xlsx")]
    assert rows == [("Mg", 0), ("O2", 0), ("MgO", -3.05)] and len(load_reference("book.xlsx")) == 3
    save_workbook(shelf=[["BaCO3"], ["TiO2"]])
    assert [row.formula for row in read_candidates("book.xlsx")] == ["BaCO3", "TiO2"]
    save_workbook(old=table, new=table)
    with pytest.raises(KilnflowError, match="each of old, new"):
        read_candidates("book.xlsx")


@pytest.mark.parametrize(("name", "words"), [("a.xlsx", "not a readable Excel"), ("a.ods", r"Save it as \.xlsx")])
def test_another_spreadsheet_gets_a_way_out(name, words):
    with pytest.raises(KilnflowError, match=words):
        read(name, "formula\nMgO\n")
