"""The CIFs that generators write: in P1, ordered, and with nothing quoted in their table of sites.

pymatgen reads these too, and gives the same crystal, but takes ten times as long as a model takes to score it.
"""

import math
import re
from collections import Counter

import numpy as np

from ..crystal import Crystal
from ..formula import ATOMIC_NUMBERS, Formula

MAX_SITES = 300
SITE_TOLERANCE = 2.5e-3  # of a cell's edge; closer sites are one, as are the images of (0.333, 0.667, z)

_LAYOUT = re.compile(
    r"(?:\s*+#.*\n)*+\s*+data_.*\n"
    r"(?P<fields>(?:\s*_(?:cell|chemical|symmetry|space_group)_\S++ ++\S.*\n)+)"
    r"\s*loop_\s+(?:_symmetry_equiv_pos_site_id\s+_symmetry_equiv_pos_as_xyz\s+1|_space_group_symop_operation_xyz)"
    r"\s+'x, ?y, ?z'\s+loop_\s+"
    r"(?P<columns>(?:_atom_site_(?:type_symbol|label|symmetry_multiplicity|fract_[xyz]|occupancy)\s++)+)"
    r"(?P<sites>[A-Za-z0-9.\s-]+)"
)
_CELL = [f"_cell_length_{axis}" for axis in "abc"] + [f"_cell_angle_{angle}" for angle in ("alpha", "beta", "gamma")]


def read_plain_cif(text: str) -> Crystal | None:
    """None for any other CIF, and for one with anything wrong, on which pymatgen then has the say."""
    if not (layout := _LAYOUT.fullmatch(text)):
        return None
    fields = dict(re.findall(r"(_\S+) +(.*\S)", layout["fields"]))
    columns, cells = layout["columns"].replace("_atom_site_", "").split(), layout["sites"].split()
    table = {column: cells[index :: len(columns)] for index, column in enumerate(columns)}
    try:
        symbols = table["type_symbol"]
        numbers = np.array([ATOMIC_NUMBERS[symbol] for symbol in symbols])
        sites = np.array([list(map(float, table[f"fract_{axis}"])) for axis in "xyz"]).T
        ordered = set(map(float, table["occupancy"])) == {1}
        lattice = _lattice(*(float(fields[name]) for name in _CELL))
    except (KeyError, ValueError, ZeroDivisionError):
        return None
    amounts = Counter(symbols)
    stated = re.findall(r"([^\s\d'\"]+)(\d*)", fields.get("_chemical_formula_sum", ""))
    complete = not len(cells) % len(columns) and {s: int(count or 1) for s, count in stated} in ({}, amounts)
    if not (ordered and complete and "label" in table and len(sites) <= MAX_SITES and _are_distinct(sites)):
        return None
    order = np.argsort(list(map(Formula.from_amounts(amounts).elements.index, symbols)), kind="stable")
    return Crystal(numbers=numbers[order], lattice=lattice, frac_coords=(sites - np.floor(sites))[order])


def _lattice(a: float, b: float, c: float, *degrees: float) -> list[list[float]]:
    """In pymatgen's orientation: c along z, and a in the xz plane."""
    if not (all(0.1 < length < 1e4 for length in (a, b, c)) and all(20 < angle < 160 for angle in degrees)):
        raise ValueError
    alpha, beta, gamma = map(math.radians, degrees)
    turn = math.acos((math.cos(alpha) * math.cos(beta) - math.cos(gamma)) / (math.sin(alpha) * math.sin(beta)))
    if math.sin(turn) < 0.1:  # nearly flat
        raise ValueError
    return [
        [a * math.sin(beta), 0, a * math.cos(beta)],
        [-b * math.sin(alpha) * math.cos(turn), b * math.sin(alpha) * math.sin(turn), b * math.cos(alpha)],
        [0, 0, c],
    ]


def _are_distinct(sites: np.ndarray) -> bool:
    gaps = sites[:, None] - sites
    return bool(
        np.isfinite(sites).all() and (np.abs(gaps - np.rint(gaps)) < 2 * SITE_TOLERANCE).all(axis=2).sum() == len(sites)
    )
