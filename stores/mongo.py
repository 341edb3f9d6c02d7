"""MongoDB connections: journalled, shared within a process, and never shown with their password."""

import re
from functools import cache
from typing import Any

from maggma.stores import MongoStore
from pymongo import MongoClient, ReplaceOne
from pymongo.database import Database
from pymongo.errors import AutoReconnect, ConnectionFailure, OperationFailure, PyMongoError

from ..core.errors import KilnflowError
from .schema import stamped

DEFAULT_DATABASE = "kilnflow"
CONNECT_TIMEOUT_SECONDS = 5
OUTAGE_TIMEOUT_SECONDS = 120  # a running job waits this long for a server that has gone away
_MALFORMED = "the URI is malformed (percent-encode any @ : / or % in the user name and password)"


def is_mongo_uri(location: str) -> bool:
    return location.startswith(("mongodb://", "mongodb+srv://"))


def redact(uri: str) -> str:
    """The address without user, password or options, any of which may be secret."""
    return re.sub(r"(?s)(:/+).*@", r"\1", uri).partition("?")[0]


@cache
def database(uri: str) -> Database:
    """The database that the URI names. Without the journal, a crash loses writes that were acknowledged."""
    try:
        with MongoClient[Any](uri, serverSelectionTimeoutMS=1000 * CONNECT_TIMEOUT_SECONDS) as probe:
            probe.get_default_database(DEFAULT_DATABASE).list_collection_names()
    except (PyMongoError, ValueError) as error:
        # pymongo's complaints about a URI may quote pieces of it.
        cause = str(error).split(",")[0] if isinstance(error, ConnectionFailure | OperationFailure) else _MALFORMED
        raise KilnflowError(f"Cannot use MongoDB at {redact(uri)}: {cause}.") from None
    client = MongoClient[Any](uri, journal=True, serverSelectionTimeoutMS=1000 * OUTAGE_TIMEOUT_SECONDS)
    return client.get_default_database(DEFAULT_DATABASE)


class SharedMongoStore(MongoStore):
    """A maggma MongoStore on the process's one client. It refuses to be serialised, since it holds the URI."""

    def __init__(self, uri: str, collection_name: str, key: str = "key") -> None:
        self._uri = uri
        super().__init__(database(uri).name, collection_name, host=redact(uri), key=key)
        self.connect()

    def connect(self, force_reset: bool = False) -> None:
        self._coll: Any = database(self._uri)[self.collection_name]

    def close(self) -> None:
        """The client stays open for the other collections."""

    def update(self, docs: list[dict] | dict, key: list | str | None = None) -> None:
        """As MongoStore's, for documents that are plain BSON already. Walking them to make sure is most of its cost."""
        key = key or self.key
        fields = [key] if isinstance(key, str) else key
        requests = [ReplaceOne({field: doc[field] for field in fields}, doc, upsert=True) for doc in stamped(docs)]
        if not requests:
            return
        try:
            self._collection.bulk_write(requests, ordered=False)
        except AutoReconnect:  # a lone server gets no retryable writes; repeating an upsert is harmless
            self._collection.bulk_write(requests, ordered=False)

    def as_dict(self) -> dict:
        raise KilnflowError("A Kilnflow store is not serialised, since its address may hold a password.")
