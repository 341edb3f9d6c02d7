from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymatgen.core import Composition

from kilnflow.core.errors import KilnflowError
from kilnflow.core.formula import ATOMIC_NUMBERS, parse_formula, parse_system
from kilnflow.core.typed_formula import parse_typed_formula


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("O3TiBa", "BaTiO3"),
        ("Ba2 Ti2 O6", "BaTiO3"),
        ("BaTiO₃", "BaTiO3"),
        ("Ba3(FeO3)2", "Ba3Fe2O6"),
        ("K4[Fe(CN)6]", "K4FeC6N6"),
        ("CH3COOH", "H2CO"),
        ("Cs4O4", "Cs2O2"),
        ("LiO", "Li2O2"),
        ("O1", "O2"),
        ("LiOH.H2O", "LiH3O2"),
        ("CuSO4·5H2O", "CuH10SO9"),
        ("CaSO4*0.5H2O", "Ca2H2S2O9"),
        ("Ca(NO3)2*4H2O", "CaH8N2O10"),
        ("La0.7Sr0.3MnO3", "Sr3La7Mn10O30"),
        ("PbMg1/3Nb2/3O3", "MgNb2Pb3O9"),
        ("CuSO4 5H2O", "CuH10SO9"),
        ("CaSO₄·½H₂O", "Ca2H2S2O9"),
        ("Fe$_2$O$_3$", "Fe2O3"),
        ("Li_{0.5}CoO<sub>2</sub>", "LiCo2O4"),
        ("Ba\N{NO-BREAK SPACE}Ti\N{ZERO WIDTH SPACE}O3", "BaTiO3"),
        ("batio3", "BaTiO3"),
        ("LAFEO3", "LaFeO3"),
        ("ca(oh)2", "CaH2O2"),
        ("la0.7sr0.3mno3", "Sr3La7Mn10O30"),
        ("nacl", "NaCl"),
        ("fe3al", "AlFe3"),
        ("CO", "CO"),
        ("YBO3", "YBO3"),
        ("KNO3", "KNO3"),
        ("S1 I1 O2", "SIO2"),
        ("C60", "C"),
    ],
)
def test_every_spelling_has_one_key(typed, canonical):
    assert str(parse_typed_formula(typed)) == canonical


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("BaXO3", '"X" is not an element'),
        ("D2O", '"D" is not an element'),
        ("BaTiO3-x", "variable amount"),
        ("BaTi03", "zero for the letter O"),
        ("Fe203", "zero for the letter O"),
        ("CuSO4.5H2O", "decimal point"),
        ("Ca(OH2", "brackets"),
        ("Ca(OH]2", "brackets"),
        ("BaFe12019", "zero for the letter O"),
        ("Al203*3H2O", "zero for the letter O"),
        ("CuSO4*5H20", "zero for the letter O"),
        ("Li20", "zero for the letter O"),
        ("03Fe2", "zero for the letter O"),
        ("fe203", "zero for the letter O"),
        ("Fe2O3 4", "space between two numbers"),
        ("Li1½CoO2", "space between two numbers"),
        ("Li0,5CoO2", "decimals with a point"),
        ("Batio3", "capital letter"),
        ("co", "Co or CO"),
        ("licoo2", "LiCoO2 or LiCOO2"),
        ("co" * 100, "or others"),
        ("SIO2", "may be SiO2 in capitals"),
        ("KNBO3", "may be KNbO3 in capitals"),
        ("none", "not understood"),
        ("NONE", "not an element"),
        ("nan", "may be a word"),
        ("cifs", "may be a word"),
        ("run2", "may be a word"),
        ("", "empty"),
        ("H" * 300, "longer than"),
    ],
)
def test_slips_are_refused_in_words(typed, words):
    with pytest.raises(KilnflowError, match=words):
        parse_typed_formula(typed)


@given(st.dictionaries(st.sampled_from(list(ATOMIC_NUMBERS)[:94]), st.integers(1, 40), min_size=1, max_size=5))
def test_formulas_agree_with_pymatgen_and_read_back(amounts):
    formula = parse_formula(f"({' '.join(f'{element}{count}' for element, count in amounts.items())})2")
    assert Composition(str(formula)).fractional_composition.almost_equals(Composition(amounts).fractional_composition)
    assert parse_formula(str(formula)) == formula


@given(st.text("HOCSIacolLx0123./()[]*·-_$, ₂½٣ßİ", max_size=12))
def test_any_text_is_read_or_refused(text):
    with suppress(KilnflowError):
        formula = parse_typed_formula(text)
        assert parse_formula(str(formula)) == formula


def test_systems_in_any_order_and_case():
    assert parse_system("o-NB-la") == parse_system("La Nb O") == parse_system("LA/O—nb") == ("La", "Nb", "O")
    for text, words in [("La-Xx-O", '"Xx"'), ("La-Nb-0", '"0"'), ("La-La-O", "twice"), ("O", "2 to 10")]:
        with pytest.raises(KilnflowError, match=words):
            parse_system(text)


def test_an_alloys_large_amounts_are_no_slip():
    assert parse_typed_formula("V50Cr100Fe100C").amounts == {"V": 50, "Cr": 100, "Fe": 100, "C": 1}
    assert parse_typed_formula("K49Tl108").amounts == {"K": 49, "Tl": 108}
    with pytest.raises(KilnflowError, match="zero for the letter O"):
        parse_typed_formula("Ca12Al14033")
