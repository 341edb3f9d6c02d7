"""Stage results in the store, keyed by everything that went into them."""

import time
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

from maggma.core import Store

from ..core.calibration.evaluate import EvaluatedRecipe
from ..core.documents import Candidate, Document, GroundState, Prediction, Routes, Stability
from ..core.errors import KilnflowError
from ..core.hashing import content_key
from ..core.iterables import chunks
from .results import ResultStore
from .schema import SCHEMA_VERSION

DOCUMENT_TYPES: dict[str, type[Document]] = {
    "candidates": Candidate,
    "ground_states": GroundState,
    "stabilities": Stability,
    "routes": Routes,
    "predictions": Prediction,
    "recipes": EvaluatedRecipe,
}
SAVE_INTERVAL_SECONDS = 1.0
_KEYS_PER_QUERY = 5000
_VERSION = version("kilnflow")


class Record(NamedTuple):
    """A stage's result, with the key and the settings of each stage that led to it, by collection."""

    key: str
    lineage: dict[str, str]
    provenance: dict[str, Any]
    result: Any

    @classmethod
    def root(cls, document: Document) -> "Record":
        """A user's input, known by its content."""
        return cls(content_key(document.model_dump(exclude_defaults=True)), {}, {}, document)

    def child(self, collection: str, settings: Any) -> "Record":
        """The record that a stage will make of this one. Its ``result`` is still the stage's input."""
        key = content_key(self.key, collection, settings)
        provenance = self.provenance | ({} if settings is None else {collection: settings})
        return Record(key, self.lineage | {collection: key}, provenance, self.result)

    def noting(self, **facts: Any) -> "Record":
        """With more provenance, of a kind that does not change the result and so is not in the key."""
        return self._replace(provenance=self.provenance | facts)


def query_in(store: Store, field: str, values: Sequence[str], properties: list[str] | None = None) -> Iterator[dict]:
    """The documents whose ``field`` is one of ``values``, without MongoDB's ``_id``."""
    for some in chunks(values, _KEYS_PER_QUERY):
        for document in store.query({field: {"$in": some}}, properties):
            document.pop("_id", None)
            yield document


def by_key(store: Store, keys: Sequence[str], properties: list[str] | None = None) -> dict[str, dict]:
    return {document["key"]: document for document in query_in(store, "key", keys, properties)}


def load_records(store: ResultStore, collection: str, keys: Sequence[str]) -> list[Record]:
    documents = by_key(store[collection], keys)
    if missing := set(keys) - documents.keys():
        raise KilnflowError(
            f"{len(missing)} results of an earlier job are not in {store}. Do all workers use one store?"
        )
    validate = DOCUMENT_TYPES[collection].model_validate
    return [
        Record(key, documents[key]["lineage"], documents[key]["provenance"], validate(documents[key]["result"]))
        for key in keys
    ]


def save_records(store: ResultStore, collection: str, records: Iterable[Record]) -> None:
    """Write records as they come, so that a killed job loses about a second of finished work."""
    unsaved: list[dict] = []
    last_save = time.monotonic()
    try:
        for record in records:
            stamp = {
                "schema_version": SCHEMA_VERSION,
                "kilnflow_version": _VERSION,
                "created_at": time.time(),
            }
            unsaved.append(record._asdict() | stamp | {"result": record.result.model_dump()})
            if time.monotonic() - last_save > SAVE_INTERVAL_SECONDS:
                batch, unsaved = unsaved, []
                store[collection].update(batch)
                last_save = time.monotonic()
    finally:
        if unsaved:
            store[collection].update(unsaved)
