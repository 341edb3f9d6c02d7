"""Formulas as people type them: guessing letter case where that is safe, and catching slips."""

import re
from contextlib import suppress

from pymatgen.core import Element

from .errors import KilnflowError
from .formula import ATOMIC_NUMBERS, MAX_FORMULA_LENGTH, Formula, parse_formula

_ZERO_IN_COUNT = re.compile(r"([A-Za-z)][1-9]\d?)0(\d)")  # Fe203, BaFe12019
_ZERO_AT_END = re.compile(r"(^[A-Z][a-z]?|[·•∙⋅*.][\d.]*\s*H)20$")  # Li20, CuSO4*5H20

# Where letter case has to be guessed, these are never meant: batio3 is not BAtIO3.
_NEVER_GUESSED = {"He", "Ne", "Ar", "Kr", "Po", "At", "Rn", "Fr", "Ra"}
_GUESSED = {symbol for symbol, number in ATOMIC_NUMBERS.items() if number <= 94} - _NEVER_GUESSED
_MAX_READINGS = 32
_ANION_CHARGES = {"O": 2, "F": 1, "Cl": 1, "Br": 1, "I": 1}


def parse_typed_formula(text: str) -> Formula:
    """As `parse_formula`, for what a person typed: one letter case is read too, and likely slips are refused."""
    try:
        formula = parse_formula(text)
    except KilnflowError:
        if not (readings := _readings(text)):
            raise
        return _only_reading(text, readings)
    _check_zeros(text, formula)
    for reading in _readings(text):
        other = parse_formula(reading)
        if reading != text and len(other.elements) <= 3 and _is_salt(other):  # SIO2, but not YBO3
            spelt_out = " ".join(f"{symbol}{count}" for symbol, count in formula.amounts.items())
            raise KilnflowError(f'"{text}" may be {reading} in capitals. Write {reading}, or else {spelt_out}.')
    return formula


def mistyped_oxide(text: str) -> str | None:
    """The neutral oxide that a formula would be with the letter O for a zero: Fe2O3 for Fe203, none for K49Tl108."""
    oxide = text if "O" in text else _ZERO_IN_COUNT.sub(r"\1O\2", text)
    with suppress(KilnflowError):
        return oxide if oxide != text and _is_salt(parse_formula(oxide)) else None
    return None


def _check_zeros(text: str, formula: Formula) -> None:
    solid = re.split("[·•∙⋅*]", text)[0] if text.endswith("H2O") else None  # the water's O says nothing
    lacks_oxygen = "O" not in (formula.elements if solid is None else solid)
    is_alloy = len(re.findall(r"[A-Za-z]\d\d", text)) > 1 and not mistyped_oxide(text)  # as V50Cr100Fe100 is
    if (lacks_oxygen and not is_alloy and _ZERO_IN_COUNT.search(text)) or _ZERO_AT_END.search(text):
        raise KilnflowError(f'"{text}" seems to have a zero for the letter O.')


def _readings(text: str) -> list[str]:
    """The ways to make a formula of a text that is all in one letter case, by changing only the case."""
    if len(text) > MAX_FORMULA_LENGTH or not (text.islower() or text.isupper()):
        return []
    endings: dict[int, list[str]] = {len(text): [""]}  # the readings of the text from each position on
    for at in reversed(range(len(text))):
        symbols = {text[at].upper(), text[at : at + 2].capitalize()} & _GUESSED
        pieces = sorted(symbols, reverse=True) if text[at].isalpha() else [text[at]]
        endings[at] = [piece + rest for piece in pieces for rest in endings[at + len(piece)]][:_MAX_READINGS]
    readings = []
    for reading in endings[0]:
        with suppress(KilnflowError):
            parse_formula(reading)
            readings.append(reading)
    return readings


def _only_reading(text: str, readings: list[str]) -> Formula:
    if len(readings) > 1:
        choices = " or ".join(readings[:4]) + (" or others" if readings[4:] else "")
        raise KilnflowError(f'"{text}" could be {choices}. Write it with its capital and small letters.')
    formula = parse_formula(readings[0])
    _check_zeros(readings[0], formula)
    may_be_a_word = re.fullmatch(r"[A-Za-z]+\d*", text.strip())  # such as cifs, tin or run2
    if may_be_a_word and not (_is_salt(formula) or re.search(r"O\d", readings[0])):
        raise KilnflowError(f'"{text}" may be a word or a file\'s name. If it is a formula, write {readings[0]}.')
    return formula


def _is_salt(formula: Formula) -> bool:
    """Whether it is an oxide or halide that the range of its cations' common charges can make neutral."""
    *cations, anion = formula.elements
    charges = [[state for state in Element(symbol).common_oxidation_states if state > 0] for symbol in cations]
    if anion not in _ANION_CHARGES or not all(charges):
        return False
    least, most = (
        sum(pick(states) * count for states, count in zip(charges, formula.counts, strict=False)) for pick in (min, max)
    )
    return least <= _ANION_CHARGES[anion] * formula.counts[-1] <= most
