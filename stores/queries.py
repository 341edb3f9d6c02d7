"""Getting results out."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from .records import by_key
from .results import ResultStore


def ranked(materials: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Plausible materials first, then the others within the E_hull bound, then the rest; each by rising Γ_opt."""
    verdicts = ["plausible", "unselective", "no_route", "unstable", None]

    def rank(material: dict[str, Any]) -> tuple:
        energies = (material["gamma_opt"], material["energy_above_hull"])
        return (
            verdicts.index(material["verdict"]),
            *(math.inf if e is None else e for e in energies),
            material["name"],
        )

    return sorted(materials, key=rank)


def materials_by_key(store: ResultStore, keys: Sequence[str]) -> list[dict[str, Any]]:
    """The ranked rows of one run."""
    materials = by_key(store["materials"], keys)
    return ranked(materials[key] for key in keys)


def export(store: ResultStore, collection: str, query: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """The documents that match a MongoDB query. Materials are ranked."""
    rows = list(store[collection].query(query, {"_id": 0}))
    return ranked(rows) if collection == "materials" else rows
