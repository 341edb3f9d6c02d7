"""Getting results out."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pymongo.errors import OperationFailure

from ..core.documents import SearchCounts
from ..core.errors import KilnflowError
from .records import by_key
from .results import ResultStore


def ranked(materials: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Plausible materials first, then the others within the E_hull bound, then the rest; each by rising Γ_opt."""
    verdicts = ["plausible", "disputed", "unselective", "no_route", "unstable", None]

    def rank(material: dict[str, Any]) -> tuple:
        energies = (material["gamma_opt"], material["energy_above_hull"])
        return (
            verdicts.index(material["verdict"]),
            *(math.inf if e is None else e for e in energies),
            material["name"],
        )

    return sorted(materials, key=rank)


def ranked_systems(materials: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Systems by their number of materials within the bound on E_hull, which is how the paper chose its 88.

    Each row also says what became of the structures generated for it.
    """
    verdicts: dict[str, Counter] = defaultdict(Counter)
    structures: dict[str, Counter] = defaultdict(Counter)
    for material in materials:
        if material["chemsys"]:
            verdicts[material["chemsys"]][material["verdict"]] += 1
            structures[material["chemsys"]].update(material["search"] or {})
    rows = [
        {
            "chemsys": system,
            "within_hull_bound": counts.total() - counts["unstable"] - counts[None],
            "plausible": counts["plausible"],
            "materials": counts.total(),
            **{outcome: structures[system][outcome] for outcome in SearchCounts.model_fields},
        }
        for system, counts in sorted(verdicts.items())
    ]
    return sorted(rows, key=lambda row: (row["within_hull_bound"], row["plausible"]), reverse=True)


def materials_by_key(store: ResultStore, keys: Sequence[str]) -> list[dict[str, Any]]:
    """The ranked rows of one run."""
    materials = by_key(store["materials"], keys)
    return ranked(materials[key] for key in keys)


def export(store: ResultStore, collection: str, query: dict[str, Any] | None = None) -> list[dict[str, Any]]:
    """The documents that match a MongoDB query. Materials are ranked; ``systems`` sums them up."""
    try:
        if collection == "systems":
            return ranked_systems(store["materials"].query(query, ["chemsys", "verdict", "search"]))
        rows = list(store[collection].query(query, {"_id": 0}))
    except (OperationFailure, NotImplementedError) as error:
        raise KilnflowError(f"The query failed: {error}") from error
    return ranked(rows) if collection == "materials" else rows
