"""Compositions and chemical systems, and their notation."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from math import gcd, lcm
from typing import NamedTuple

from pymatgen.core import Element

from .errors import KilnflowError

MAX_ELEMENTS = 10
MAX_FORMULA_ATOMS = 1_000_000  # once fractions are cleared
MAX_FORMULA_LENGTH = 200

ATOMIC_NUMBERS = {element.symbol: element.Z for element in Element if element.name == element.symbol}
SYMBOLS = {number: symbol for symbol, number in ATOMIC_NUMBERS.items()}

# Most electropositive first, as pymatgen writes formulas.
_WRITING_ORDER = {symbol: (Element(symbol).data.get("X") or float("inf"), symbol) for symbol in ATOMIC_NUMBERS}
# Molecules and peroxides, which are written with twice their reduced amounts.
_DIMERS = {"H", "N", "O", "F", "Cl", "HO", "LiO", "NaO", "KO", "RbO", "CsO"}

_NUMBER = r"\d+/[1-9]\d*|\d*\.\d+|\d+"
_TOKEN = re.compile(rf"(?:([A-Z][a-z]?)|([(\[{{])|([)\]}}]))({_NUMBER})?")
_SIMPLE_TOKEN = re.compile(r"([A-Z][a-z]?)(\d*)")
_SIMPLE_FORMULA = re.compile(r"(?:[A-Z][a-z]?(?:[1-9]\d*)?)+")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_SUBSCRIPT_MARKUP = re.compile(r"\$?_\{([\d./]+)\}\$?|\$_([\d./]+)\$|<sub>([\d./]+)</sub>")


class Formula(NamedTuple):
    """A reduced composition. Every spelling of one composition gives the same value and the same text."""

    elements: tuple[str, ...]
    counts: tuple[int, ...]

    @classmethod
    def from_amounts(cls, amounts: Mapping[str, int | Fraction]) -> "Formula":
        elements = sorted((symbol for symbol in amounts if amounts[symbol]), key=_WRITING_ORDER.__getitem__)
        scale = lcm(*[amounts[symbol].denominator for symbol in elements])
        counts = [int(amounts[symbol] * scale) for symbol in elements]
        divisor = gcd(*counts)
        return cls(tuple(elements), tuple([count // divisor for count in counts]))

    @property
    def amounts(self) -> dict[str, int]:
        return dict(zip(self.elements, self.counts, strict=True))

    @property
    def atoms(self) -> int:
        return sum(self.counts)

    @property
    def chemsys(self) -> str:
        return chemsys(self.elements)

    @property
    def written_multiple(self) -> int:
        """How many reduced formulas the text stands for: 2 for O2 and Li2O2, otherwise 1."""
        return 2 if self.atoms == len(self.elements) and "".join(self.elements) in _DIMERS else 1

    def __str__(self) -> str:
        multiple = self.written_multiple
        return "".join(
            symbol if count * multiple == 1 else f"{symbol}{count * multiple}"
            for symbol, count in zip(self.elements, self.counts, strict=True)
        )


def chemsys(elements: Iterable[str]) -> str:
    """The name of a chemical system, in alphabetical order as the Materials Project has it."""
    return "-".join(sorted(elements))


def parse_system(text: str) -> tuple[str, ...]:
    """The sorted elements of a system such as ``La-Nb-O``, typed in any order or letter case."""
    symbols = [part.capitalize() for part in re.split(r"[-\u2010-\u2015−,;/_\s]+", text) if part]
    for symbol in symbols:
        if symbol not in ATOMIC_NUMBERS:
            raise KilnflowError(f'{text}: "{symbol}" is not an element. Write a system as in La-Nb-O.')
    if len(set(symbols)) < len(symbols):
        raise KilnflowError(f"{text}: an element is named twice.")
    if not 2 <= len(symbols) <= MAX_ELEMENTS:
        raise KilnflowError(f'"{text}": a system has 2 to {MAX_ELEMENTS} elements, as in La-Nb-O.')
    return tuple(sorted(symbols))


@lru_cache(maxsize=65536)
def parse_formula(text: str) -> Formula:
    """Read a formula, with any brackets, spaces, subscripts, fractions and water of hydration."""
    try:
        if len(text) > MAX_FORMULA_LENGTH:
            raise KilnflowError(f"it is longer than {MAX_FORMULA_LENGTH} characters")
        amounts = _simple_amounts(text) if _SIMPLE_FORMULA.fullmatch(text) else _amounts(text)
        for symbol in amounts:
            if symbol not in ATOMIC_NUMBERS:
                raise KilnflowError(f'"{symbol}" is not an element')
        if not any(amounts.values()):
            raise KilnflowError("it has no atoms")
        formula = Formula.from_amounts(amounts)
        if formula.atoms > MAX_FORMULA_ATOMS:
            raise KilnflowError(f"in whole numbers it has over {MAX_FORMULA_ATOMS:,} atoms")
    except KilnflowError as error:
        raise KilnflowError(f'Cannot read the formula "{text[:MAX_FORMULA_LENGTH]}": {error}.') from None
    return formula


def _simple_amounts(text: str) -> Mapping[str, int | Fraction]:
    amounts: dict[str, int] = {}
    for symbol, count in _SIMPLE_TOKEN.findall(text):
        amounts[symbol] = amounts.get(symbol, 0) + int(count or 1)
    return amounts


def _plain(text: str) -> str:
    """Without spaces or typography. A space between two numbers is refused, unless water follows it."""
    text = re.sub("(?=[¼-¾⅐-⅞])", " ", _SUBSCRIPT_MARKUP.sub(r"\1\2\3", text))
    text = unicodedata.normalize("NFKC", text).replace("\N{FRACTION SLASH}", "/").replace("\N{ZERO WIDTH SPACE}", "")
    text = re.sub(rf"(?<=[\w)\]])\s+(?=(?:{_NUMBER})\s*H2O\s*$)", "*", text)
    if re.search(r"\d\s+\d", text):
        raise KilnflowError("it has a space between two numbers")
    return "".join(text.split())


def _amounts(text: str) -> Mapping[str, int | Fraction]:
    text = _plain(text)
    if re.search(r"[-+−–]\d*[a-zδ]|δ", text):
        raise KilnflowError("it has a variable amount; give a number, as in BaTiO2.9")
    if re.search(r"\d\.\d+H2O$", text) and not re.search(r"[·•∙⋅*]", text):
        raise KilnflowError('the dot may be a decimal point; write a hydrate with "*", as in CuSO4*5H2O')
    if re.search(r"\d,\d", text):
        raise KilnflowError("it has a comma; write decimals with a point, as in Li0.5CoO2")
    if re.search(r"(^|[A-Za-z()\]])0(?!\.\d)", text):
        raise KilnflowError("it seems to have a zero for the letter O")
    total: dict[str, Fraction] = defaultdict(Fraction)
    for part in re.split(r"[·•∙⋅*]|\.(?=[A-Z(]|\d+H2O$)(?<!\d\.(?=\d))", text):
        multiplier = re.match(_NUMBER, part)
        body = part[multiplier.end() :] if multiplier else part
        for symbol, amount in _group_amounts(body).items():
            total[symbol] += amount * Fraction(multiplier[0] if multiplier else 1)
    return total


def _group_amounts(text: str) -> dict[str, Fraction]:
    groups: list[tuple[str, dict[str, Fraction]]] = [("", defaultdict(Fraction))]
    position = 0
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None or (token[2] and token[4]):
            raise KilnflowError(f'"{text[position:]}" is not understood; symbols start with a capital letter')
        symbol, opening, closing, number = token.groups()
        position = token.end()
        if opening:
            groups.append((_CLOSING[opening], defaultdict(Fraction)))
            continue
        if closing and closing != groups[-1][0]:
            raise KilnflowError("its brackets do not match")
        for member, amount in (groups.pop()[1] if closing else {symbol: Fraction(1)}).items():
            groups[-1][1][member] += amount * Fraction(number or 1)
    if len(groups) > 1:
        raise KilnflowError("its brackets do not match")
    if not groups[0][1]:
        raise KilnflowError("it is empty, or has an empty part")
    return groups[0][1]


O2, CO2, H2O = map(parse_formula, ("O2", "CO2", "H2O"))
