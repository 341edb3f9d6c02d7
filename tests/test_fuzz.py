"""Our own parsers, on damaged text: they read it rightly or refuse it in words."""

import csv
import io
from contextlib import suppress

import pytest
from helpers import perovskite, rattled
from hypothesis import given, settings
from hypothesis import strategies as st
from test_plain_cif import assert_same
from test_real_files import FRAME, VESTA_POSCAR

from kilnflow.core.crystal import Crystal
from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import parse_formula
from kilnflow.core.io.cif import read_cif_block
from kilnflow.core.io.formulas import read_formulas
from kilnflow.core.io.plain_cif import read_plain_cif
from kilnflow.core.io.structures import structure_reader
from kilnflow.core.io.tables import TableRow, find_table
from kilnflow.core.predictors.bulk_formulas import parse_typed_formulas
from kilnflow.core.typed_formula import parse_typed_formula

pytestmark = pytest.mark.filterwarnings("ignore")

INSERTS = st.sampled_from(["", *"019-.e \n\t\0\"',;#_(O", "nan", "inf", "1e999", "99999999999", "loop_", "²"])


@st.composite
def damaged(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(INSERTS) + text[at + draw(st.sampled_from([0, 0, 1, 1, 9, 60])) :]
    return text


@given(
    st.lists(
        st.tuples(st.sampled_from(["Ba", "Co", "C", "O", "Si", "S", "I", "N", "Nb", "H"]), st.sampled_from(["", "2"])),
        min_size=1,
        max_size=4,
    )
)
def test_a_formula_in_small_letters_is_itself_or_refused(terms):
    text = "".join(map("".join, terms))
    with suppress(KilnflowError):
        assert parse_typed_formula(text.lower()) == parse_formula(text)


@given(
    st.lists(
        st.sampled_from(["SIO2", "batio3", "Li20", "CuSO4.5H20", "La0.7Sr0.3(FeO3)2"]).flatmap(damaged), min_size=1
    )
)
@settings(max_examples=50)
def test_the_bulk_parser_agrees_on_damaged_formulas(texts):
    def one_by_one(text):
        with suppress(KilnflowError):
            return parse_typed_formula(text)

    assert parse_typed_formulas(texts)[0] == list(map(one_by_one, texts))


@given(damaged(rattled(perovskite(), 0).to_structure().to(fmt="cif")))
@settings(max_examples=300)
def test_whatever_the_quick_cif_reader_accepts_pymatgen_reads_alike(text):
    if crystal := read_plain_cif(text):
        assert_same(crystal, Crystal.from_structure(read_cif_block(text)))


@given(damaged(FRAME))
def test_a_damaged_frame_never_costs_its_neighbours(frame):
    first, *middle, last = structure_reader("a.xyz")(f"{FRAME}{frame}\n{FRAME}", "a.xyz")
    assert first.formula == last.formula == "ZnO" and middle
    assert all(row.status == "ok" or row.reason for row in middle)


@given(damaged(VESTA_POSCAR))
def test_a_damaged_poscar_is_one_row(text):
    (row,) = structure_reader("POSCAR")(text, "POSCAR")
    assert row.structures or row.reason


@given(damaged("name,formula,formation_energy_per_atom,volume_per_atom,score_a\na,MgO,-3.0,9.6,0.5\nb,CaO,,,\n"))
def test_a_damaged_table_is_read_or_refused(text):
    with suppress(KilnflowError):
        assert all(row.formula or row.reason for row in read_formulas(text, "a.csv"))


@given(st.lists(st.text('ab,;\t|" \n', max_size=6), max_size=4), st.sampled_from(",;\t|"))
def test_cells_come_back_as_a_spreadsheet_wrote_them(names, separator):
    text = io.StringIO()
    rows = [["name", "formula"], *([name, "MgO"] for name in names)]
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    assert [row.text("name") for row in find_table(text.getvalue(), "a.csv").rows] == [n.strip() for n in names]


@given(st.floats(-1e5, 1e5), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_with_any_separators(value, separators):
    text = f"{value:,.2f}".translate(str.maketrans(",.", separators))
    assert TableRow("", {"x": text}).number("x") == round(value, 2)
