"""The commands that work on results already in a store."""

import logging
from pathlib import Path
from typing import Any

from ..core.errors import KilnflowError
from ..core.thermo.selectivity import Criteria
from ..stores import builders, open_store, queries
from ..stores.assessment import build_assessment
from ..stores.calibration import calibrated_criteria
from ..stores.mongo import redact
from ..stores.results import COLLECTIONS
from ..stores.transfer import copy_results

logger = logging.getLogger(__name__)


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


def copy(source: str | Path, destination: str | Path) -> list[dict[str, Any]]:
    """Add to one store the results that it lacks from another. Each is a SQLite file or a MongoDB URI."""
    with open_store(source, create=False) as origin:
        if not any(origin[name].count() for name in COLLECTIONS):
            raise KilnflowError(f"{redact(str(source))} holds no results.")
        with open_store(destination) as target:
            rows = copy_results(origin, target)
    if any(row["differing"] for row in rows):
        logger.warning("The destination kept rows that were built differently. `kilnflow build` there merges them.")
    return rows
