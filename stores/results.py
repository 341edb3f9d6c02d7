"""The collections of one database, and their indexes."""

from pathlib import Path
from typing import Any

from jobflow import JobStore
from maggma.core import Store

from ..core.errors import KilnflowError
from ..core.settings import load_settings
from .mongo import SharedMongoStore, is_mongo_uri, redact
from .schema import SCHEMA_VERSION
from .sqlite import SQLiteStore

# Each collection's indexes, beside the unique one on "key".
PUBLIC_COLLECTIONS = {
    "materials": ["formula", "chemsys", "verdict", "status", "energy_above_hull", "gamma_opt"],
    "gamma_opt": ["formula", "chemsys", "gamma_opt"],
    "scores": ["material_key", "formula", "chemsys", "model"],
    "assessment": [],
    "calibration": ["calibration_key", "target", "chemsys"],
    "calibration_summary": [],
    "training": ["run_key", "model"],
}
STAGE_COLLECTIONS = {
    "candidates": [],
    "ground_states": [],
    "stabilities": [],
    "routes": [],
    "recipes": [],
    "predictions": ["lineage.ground_states"],
}
COLLECTIONS: dict[str, list[str]] = PUBLIC_COLLECTIONS | STAGE_COLLECTIONS


class ResultStore(JobStore):
    """A jobflow store that also holds Kilnflow's collections: ``store["materials"]`` is a maggma store."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._collections: dict[str, Store] = {}
        self._job_data = self._new("job_data")  # where atomate2's own jobs put their large outputs
        super().__init__(self._new("jobs"), {"data": self._job_data})

    @property
    def is_shared(self) -> bool:
        """Whether other machines can reach it."""
        return is_mongo_uri(self._location)

    def __getitem__(self, collection: str) -> Store:
        if collection not in COLLECTIONS:
            raise KilnflowError(f'There is no collection "{collection}". Choose from {", ".join(COLLECTIONS)}.')
        if collection not in self._collections:
            self._collections[collection] = self._new(collection)
        return self._collections[collection]

    def __repr__(self) -> str:
        return f"ResultStore({redact(self._location)!r})"

    def as_dict(self) -> dict[str, Any]:
        raise KilnflowError("A Kilnflow store is not serialised, since its address may hold a password.")

    def close(self) -> None:
        super().close()
        for collection in self._collections.values():
            collection.close()

    def prepare(self) -> None:
        """Refuse a store written by a later release, and create any index that is not there yet."""
        with self._new("about") as about:
            known = about.query_one({"key": "format"}) or {}
            if known.get("schema_version", 0) > SCHEMA_VERSION:
                raise KilnflowError(
                    f"{redact(self._location)} has format {known['schema_version']}, from a later release of "
                    f"Kilnflow; this one reads format {SCHEMA_VERSION}. Upgrade Kilnflow."
                )
            if known.get("indexes") == repr(COLLECTIONS):
                return
            about.ensure_index("key", unique=True)
            self.docs_store.ensure_index("uuid")
            self._job_data.ensure_index("blob_uuid")
            for collection, fields in COLLECTIONS.items():
                for field in ["key", *fields]:
                    self[collection].ensure_index(field, unique=field == "key")
            about.update({"key": "format", "schema_version": SCHEMA_VERSION, "indexes": repr(COLLECTIONS)})

    def _new(self, collection: str) -> Store:
        return (SharedMongoStore if self.is_shared else SQLiteStore)(self._location, collection)


def open_store(location: str | Path | None = None, create: bool = True) -> ResultStore:
    """Open a SQLite file or a MongoDB URI; by default, the one in the settings."""
    location = str(location or load_settings().store)
    if not is_mongo_uri(location):
        if "://" in location or location.lower().startswith("mongodb:"):
            raise KilnflowError(f"{redact(location)}: a store is a file, or a URI that starts with mongodb://.")
        location = str(Path(location).expanduser().absolute())
        if not (create or Path(location).exists()):
            raise KilnflowError(f"There is no store at {location}. Run `kilnflow screen`, or give --store.")
    store = ResultStore(location)
    store.prepare()
    return store
