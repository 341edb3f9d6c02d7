"""The commands that work on results already in a store."""

from pathlib import Path
from typing import Any

from ..core.thermo.selectivity import Criteria
from ..stores import builders, open_store, queries
from ..stores.assessment import build_assessment
from ..stores.calibration import calibrated_criteria


def export(
    collection: str, query: dict[str, Any] | None = None, store: str | Path | None = None
) -> list[dict[str, Any]]:
    """The documents of a collection that match a MongoDB query. Materials are ranked."""
    with open_store(store, create=False) as results:
        return queries.export(results, collection, query)


def build(
    criteria: Criteria | None = None, store: str | Path | None = None, calibrated: bool = False
) -> list[dict[str, Any]]:
    """Bring the built collections up to date, under these criteria or the last calibration's."""
    with open_store(store, create=False) as results:
        written = builders.build(results, calibrated_criteria(results) if calibrated else criteria or Criteria())
        written["assessment"] = build_assessment(results)
        return [
            {"collection": name, "updated": count, "documents": results[name].count()}
            for name, count in written.items()
        ]
