"""Reading formulas by the million. A kernel takes the usual spellings, and `parse_typed_formula` all others."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..errors import KilnflowError
from ..formula import ATOMIC_NUMBERS, MAX_FORMULA_ATOMS, MAX_FORMULA_LENGTH, Formula
from ..jit import compiled
from ..typed_formula import parse_typed_formula

_UNIT = 10**6  # amounts are counted in millionths
_NEWLINE, _OPEN, _CLOSE, _DOT, _ZERO, _NINE, _A_LOWER, _Z_LOWER = b"\n().09az"

# Elements are known by their place in the order of writing, and found by the codes of their one or two letters.
_ORDERED = np.array(Formula.from_amounts(dict.fromkeys(ATOMIC_NUMBERS, 1)).elements, dtype=object)
_LETTERS = _ORDERED.astype("S2").view(np.uint8).reshape(-1, 2)
_PLACES = np.full((256, 256), -1)
_PLACES[_LETTERS[:, 0], _LETTERS[:, 1]] = np.arange(len(_ORDERED))


def parse_typed_formulas(texts: Sequence[str]) -> tuple[list[Formula | None], list[str | None], dict[int, str]]:
    """Each text's formula and its standard spelling, or None; and by position, why a text could not be read."""
    # The kernel would take a hydrate's dot for a decimal point, and SIO2 at its word.
    lines = ["" if "\n" in text or text.endswith(("H2O", "H20")) or text.isupper() else text for text in texts]
    places, amounts, ends, written = _parse_lines(
        np.frombuffer("\n".join([*lines, ""]).encode("ascii", "replace"), np.uint8), len(lines), _PLACES, _LETTERS
    )
    symbols, counts = tuple(_ORDERED[places]), tuple(amounts.tolist())
    formulas: list[Formula | None] = [Formula(symbols[a:b], counts[a:b]) for a, b in pairwise(ends.tolist())]
    spellings: list[str | None] = [*written.tobytes().decode().splitlines()]
    errors = {}
    for index in np.flatnonzero(np.diff(ends) == 0).tolist():
        try:
            formulas[index] = parse_typed_formula(texts[index])
            spellings[index] = str(formulas[index])
        except KilnflowError as error:
            formulas[index], spellings[index], errors[index] = None, None, str(error)
    return formulas, spellings, errors


@compiled
def _parse_lines(
    text: np.ndarray, lines: int, place_of: np.ndarray, letters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """All lines' elements and counts, where each line's end, and the lines respelt. A declined line is left empty."""
    places, counts, ends = np.empty(len(text), np.int64), np.empty(len(text), np.int64), np.zeros(lines + 1, np.int64)
    written, totals = np.empty(10 * len(text), np.uint8), np.zeros(len(letters), np.int64)
    start = filled = length = 0
    for line in range(lines):
        tokens = _read_tokens(text, start, place_of, places[filled:], counts[filled:])
        divisor = atoms = elements = 0
        for token in range(filled, filled + tokens):
            totals[places[token]] += counts[token]
        for place in range(len(totals)):
            if totals[place]:
                places[filled + elements], counts[filled + elements] = place, totals[place]
                divisor, atoms, elements = np.gcd(divisor, totals[place]), atoms + totals[place], elements + 1
                totals[place] = 0
        if 2 * divisor < atoms <= MAX_FORMULA_ATOMS * divisor:  # one or two atoms may be a dimer, as in Li2O2
            for index in range(filled, filled + elements):
                counts[index] //= divisor
                length = _write(letters[places[index]], counts[index], written, length)
            filled += elements
        ends[line + 1], written[length] = filled, _NEWLINE
        length += 1
        while text[start] != _NEWLINE:
            start += 1
        start += 1
    return places[:filled], counts[:filled], ends, written[:length]


@compiled
def _read_tokens(text: np.ndarray, start: int, place_of: np.ndarray, places: np.ndarray, amounts: np.ndarray) -> int:
    """One line's symbols and amounts, with one level of round brackets. Returns their number, or 0 to decline."""
    at, tokens, group = start, 0, -1
    while text[at] != _NEWLINE:
        if text[at] == _OPEN and group < 0:
            at, group = at + 1, tokens
        elif text[at] == _CLOSE and 0 <= group < tokens:
            multiplier, at = _read_amount(text, at + 1)
            if multiplier == 0 or multiplier % _UNIT:
                return 0
            for token in range(group, tokens):
                amounts[token] *= multiplier // _UNIT
            group = -1
        else:
            second = text[at + 1] if _A_LOWER <= text[at + 1] <= _Z_LOWER else np.uint8(0)
            places[tokens] = place_of[text[at], second]
            amounts[tokens], at = _read_amount(text, at + (2 if second else 1))
            if places[tokens] < 0 or amounts[tokens] == 0:
                return 0
            tokens += 1
    return tokens if group < 0 and at - start <= MAX_FORMULA_LENGTH else 0


@compiled
def _read_amount(text: np.ndarray, start: int) -> tuple[int, int]:
    """The amount in millionths, or 0 to decline, and where it ends. Three digits may be a typo, as in Fe203."""
    at, amount, unit = start, 0, _UNIT
    while _ZERO <= text[at] <= _NINE and at - start < 2:
        amount, at = 10 * amount + (text[at] - _ZERO) * _UNIT, at + 1
    if at == start:
        return _UNIT, at
    if text[start] == _ZERO and at - start > 1:
        return 0, at
    if text[at] == _DOT and _ZERO <= text[at + 1] <= _NINE:
        at += 1
        while _ZERO <= text[at] <= _NINE and unit > 1:
            unit //= 10
            amount, at = amount + (text[at] - _ZERO) * unit, at + 1
    return amount, at


@compiled
def _write(letters: np.ndarray, count: int, out: np.ndarray, at: int) -> int:
    out[at], out[at + 1] = letters[0], letters[1]
    at += 2 if letters[1] else 1
    power = 1
    while 10 * power <= count:
        power *= 10
    while power and count > 1:
        out[at] = _ZERO + count // power % 10
        at, power = at + 1, power // 10
    return at
