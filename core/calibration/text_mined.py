"""Kononova et al.'s solid-state recipes (Scientific Data 6, 203, 2019), and the paper's filters for them."""

import json
import lzma
from collections import Counter
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..downloads import PinnedFile
from ..errors import KilnflowError
from ..files import cached_arrays
from ..formula import parse_formula
from ..thermo.conditions import GASES
from .recipes import DEFAULT_TEMPERATURE, Recipe, RecipeSet, is_ternary_oxide

DATASET = PinnedFile(
    "CederGroupHub/text-mined-synthesis_public",
    "fca0a994ddb36b37d39b803e8a21880aaecb1d71",
    "solid-state_dataset_2019-12-03.json.xz",
    "009915bb6a0b38b8632ee3db2010b28d0f0f616f",
)
_GASES = {str(gas) for gas in GASES}


class Report(NamedTuple):
    """One synthesis as a paper reported it. A formula with a variable amount is None."""

    doi: str
    target: str | None
    reaction: str
    reactants: list[str | None]
    by_products: list[str | None]
    temperature: float | None  # K, the highest of its heating steps
    atmospheres: list[str]


def reports_of(target: str) -> list[Report]:
    """The reported syntheses of one composition."""
    formula = str(parse_formula(target))
    return [report for report in all_reports() if report.target == formula]


def filter_recipes() -> RecipeSet:
    """The recipes that pass the filters which need no reference. Repeats are merged, keeping all their DOIs."""
    recipes: dict[tuple, Recipe] = {}
    dropped: Counter[str] = Counter()
    for report in all_reports():
        if reason := _first_objection(report):
            dropped[reason] += 1
            continue
        key = (
            report.target,
            tuple(sorted(set(filter(None, report.reactants)))),
            report.temperature or DEFAULT_TEMPERATURE,
        )
        if key in recipes:
            dropped["repeats another recipe"] += 1
        recipe = recipes.setdefault(key, Recipe(target=str(key[0]), precursors=list(key[1]), temperature=key[2]))
        recipe.dois = sorted({*recipe.dois, report.doi})
    return RecipeSet(list(recipes.values()), dropped)


def _first_objection(report: Report) -> str | None:
    if report.target is None or None in report.reactants:
        return "a formula has a variable amount"
    if not is_ternary_oxide(report.target):
        return "the target is not a ternary oxide"
    if set(report.atmospheres) - {"air", "ambient"}:
        return "not in air"
    if len(set(report.reactants) - _GASES) > 2:
        return "more than two solid precursors"
    if set(report.by_products) - _GASES:
        return "a by-product other than O2, CO2 or H2O"
    return None


@cache
def all_reports() -> list[Report]:
    path = DATASET.fetch()

    def parse() -> dict[str, np.ndarray]:
        reports = [_report(entry) for entry in json.loads(lzma.decompress(path.read_bytes()))["reactions"]]
        return {"json": np.frombuffer(json.dumps(reports).encode(), np.uint8)}

    return [
        Report(*fields)
        for fields in json.loads(cached_arrays(f"recipes-1-{DATASET.git_blob}", parse)["json"].tobytes())
    ]


def _report(entry: dict[str, Any]) -> Report:
    heatings = [
        step["conditions"] for step in entry["operations"] if step["type"] == "HeatingOperation" and step["conditions"]
    ]
    celsius = [
        value
        for heating in heatings
        for temperature in heating["heating_temperature"] or []
        for value in (temperature["max_value"], *temperature["values"])
        if value is not None
    ]
    reaction = entry["reaction"]
    target, *by_products = (_formula(term["material"]) for term in reaction["right_side"])
    is_fixed = not (reaction["element_substitution"] or entry["target"]["amounts_vars"])
    return Report(
        entry["doi"],
        _formula(entry["targets_string"][0]) if not is_fixed and len(entry["targets_string"]) == 1 else target,
        entry["reaction_string"],
        [_formula(term["material"]) for term in reaction["left_side"]],
        by_products,
        max(celsius) + 273 if celsius else None,
        sorted({gas for heating in heatings for gas in heating["heating_atmosphere"] or []}),
    )


def _formula(text: str) -> str | None:
    try:
        return str(parse_formula(text))
    except KilnflowError:
        return None
