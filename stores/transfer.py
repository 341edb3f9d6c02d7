"""Copying results from one store to another. Only what the destination lacks is written."""

from collections.abc import Iterator
from typing import Any

from bson.errors import InvalidDocument
from maggma.core import Store
from pymongo.errors import PyMongoError

from ..core.errors import KilnflowError
from ..core.iterables import chunks
from ..core.progress import track
from .records import query_in
from .results import COLLECTIONS, PUBLIC_COLLECTIONS, ResultStore

BATCH = 500  # documents in memory at once

# Readers take these to mean that the rest is there, so they go last, as the builders write them.
_LAST = ("materials", "calibration_summary", "assessment")


def copy_results(source: ResultStore, destination: ResultStore) -> list[dict[str, Any]]:
    """A row per collection, of how many documents were ``copied`` and how many the destination had and ``kept``.

    ``differing`` counts those of the source that were left out for one built from other scores, weights or bounds.
    """
    rows = []
    for name, origin, target, key in _collections(source, destination):
        try:
            if name == "assessment" and _is_another_build(origin, target):  # its rows only make sense together
                counts = {"copied": 0, "kept": target.count(), "differing": origin.count()}
            else:
                counts = _copy_missing(name, origin, target, key)
        except (PyMongoError, InvalidDocument) as error:
            raise KilnflowError(
                f"The copy stopped in {name}: {str(error)[:200]}. Nothing is lost, and running it again goes on."
            ) from None
        rows.append({"collection": name, **counts})
    return rows


def _collections(source: ResultStore, destination: ResultStore) -> Iterator[tuple[str, Store, Store, list[str]]]:
    """Each before those that refer to it, so that an interrupted copy leaves a store that works."""
    yield "job_data", _job_data(source), _job_data(destination), ["blob_uuid"]
    yield "jobs", source.docs_store, destination.docs_store, ["uuid", "index"]
    for name in sorted(COLLECTIONS, key=lambda name: (name in PUBLIC_COLLECTIONS, name in _LAST)):
        yield name, source[name], destination[name], ["key"]


def _job_data(store: Any) -> Store:
    return store.additional_stores["data"]


def _is_another_build(origin: Store, target: Store) -> bool:
    return not set(target.distinct("build_key")) <= set(origin.distinct("build_key"))


def _copy_missing(name: str, origin: Store, target: Store, key: list[str]) -> dict[str, int]:
    def identity(document: dict[str, Any]) -> tuple:
        return tuple(document[field] for field in key)

    counts = {"copied": 0, "kept": 0, "differing": 0}
    for batch in chunks(track(origin.query(properties={"_id": 0}), name, origin.count()), BATCH):
        found = query_in(target, key[0], [document[key[0]] for document in batch], [*key, "build_key"])
        held = {identity(document): document.get("build_key") for document in found}
        missing = [document for document in batch if identity(document) not in held]
        if missing:
            target.update(missing, key)
        counts["copied"] += len(missing)
        counts["kept"] += len(batch) - len(missing)
        counts["differing"] += sum(held[identity(d)] != d.get("build_key") for d in batch if identity(d) in held)
    return counts
