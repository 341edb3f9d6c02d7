"""A maggma store in one SQLite file. Unlike maggma's file stores, it is safe against kill -9 and concurrent writers.

Documents are kept as BSON, so types come back as they would from MongoDB, and queries are
MongoDB's. Indexes cover text values: they narrow ``field: "text"`` and ``field: {"$in": [...]}``.
"""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import bson
import pydash
from maggma.core import Sort, Store
from mongomock_ng.filtering import NOTHING, filter_applies, iter_key_candidates, resolve_sort_key

from ..core.errors import KilnflowError
from .schema import stamped

BUSY_TIMEOUT_SECONDS = 120
_PAGE = 500
_SCHEMA = """
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS documents (
        id INTEGER PRIMARY KEY AUTOINCREMENT, collection TEXT NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS documents_by_collection ON documents (collection);
    CREATE TABLE IF NOT EXISTS indexes (
        id INTEGER PRIMARY KEY, collection TEXT, field TEXT, UNIQUE (collection, field)
    );
    CREATE TABLE IF NOT EXISTS entries (
        index_id INTEGER, value TEXT, document INTEGER REFERENCES documents ON DELETE CASCADE,
        PRIMARY KEY (index_id, value, document)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS entries_by_document ON entries (document);
    COMMIT;
"""

Criteria = dict[str, Any]


class SQLiteStore(Store):
    """One collection in the file at ``path``, which must be on a local disk."""

    def __init__(self, path: str, collection_name: str, key: str = "key", **kwargs: Any) -> None:
        self.path, self.collection_name, self.kwargs = str(Path(path).absolute()), collection_name, kwargs
        self._connection: sqlite3.Connection | None = None
        super().__init__(key=key, **kwargs)

    @property
    def name(self) -> str:
        return f"sqlite://{self.path}/{self.collection_name}"

    @property
    def _collection(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = _open(self.path)
        return self._connection

    def connect(self, force_reset: bool = False) -> None:
        if force_reset:
            self.close()
        self._connection = self._collection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def count(self, criteria: Criteria | None = None) -> int:
        ids, rest = self._narrow(criteria or {})
        return sum(1 for _ in self._load(ids, rest)) if rest else len(ids)

    def query(
        self,
        criteria: Criteria | None = None,
        properties: dict | list | None = None,
        sort: dict[str, Sort | int] | None = None,
        skip: int = 0,
        limit: int = 0,
    ) -> Iterator[dict]:
        documents: Any = (document for _, document in self._load(*self._narrow(criteria or {})))
        for field, direction in reversed((sort or {}).items()):
            descending = Sort(direction) == Sort.Descending
            documents = sorted(documents, key=partial(resolve_sort_key, field), reverse=descending)
        for document in islice(documents, skip, skip + limit if limit else None):
            yield _project(document, properties) if properties else document

    def distinct(self, field: str, criteria: Criteria | None = None, all_exist: bool = False) -> list:
        values = (value for document in self.query(criteria) for value in _values(document, field))
        return list({repr(value): value for value in values}.values())

    def groupby(
        self,
        keys: list[str] | str,
        criteria: Criteria | None = None,
        properties: dict | list | None = None,
        sort: dict[str, Sort | int] | None = None,
        skip: int = 0,
        limit: int = 0,
    ) -> Iterator[tuple[dict, list[dict]]]:
        fields = [keys] if isinstance(keys, str) else keys
        groups = defaultdict(list)
        for document in self.query(criteria, properties and [*properties, *fields], sort, skip, limit):
            groups[repr([pydash.get(document, field) for field in fields])].append(document)
        for documents in groups.values():
            yield _project(documents[0], fields), documents

    def update(self, docs: list[dict] | dict, key: list | str | None = None) -> None:
        """Insert the documents, each replacing any with the same ``key``. All are written or none."""
        key = key or self.key
        fields = [key] if isinstance(key, str) else key
        self.ensure_index(fields[0])
        with self._transaction() as connection:
            indexes = self._indexes()
            for document in stamped(docs):
                replaced = self._remove({field: document[field] for field in fields}, indexes)
                row = (min(replaced, default=None), self.collection_name, bson.encode(document))
                inserted = connection.execute("INSERT INTO documents VALUES (?, ?, ?)", row)
                self._add_entries(inserted.lastrowid, document, indexes)

    def remove_docs(self, criteria: Criteria) -> None:
        with self._transaction():
            self._remove(criteria, self._indexes())

    def ensure_index(self, key: str, unique: bool = False) -> bool:
        """Index a field. ``unique`` is not enforced: `update` keeps a store's key unique."""
        if key not in self._indexes():
            with self._transaction() as connection:
                connection.execute(
                    "INSERT OR IGNORE INTO indexes (collection, field) VALUES (?, ?)",
                    (self.collection_name, key),
                )
                index = {key: self._indexes()[key]}
                for document_id, document in self._load(*self._narrow({})):
                    self._add_entries(document_id, document, index)
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SQLiteStore) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._collection as connection:
                connection.execute("BEGIN IMMEDIATE")
                yield connection
        except sqlite3.OperationalError as error:
            raise KilnflowError(f"Cannot write to {self.path}: {error}. What it held is intact.") from error

    def _select(self, statement: str, *values: Any) -> list[Any]:
        try:
            return self._collection.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise KilnflowError(f"Cannot read {self.path}: {error}.") from error

    def _indexes(self) -> dict[str, int]:
        return dict(self._select("SELECT field, id FROM indexes WHERE collection = ?", self.collection_name))

    def _add_entries(self, document_id: int | None, document: dict, indexes: dict[str, int]) -> None:
        entries = [
            (index_id, value, document_id)
            for field, index_id in indexes.items()
            for value in _values(document, field)
            if isinstance(value, str)
        ]
        self._collection.executemany("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", entries)

    def _remove(self, criteria: Criteria, indexes: dict[str, int]) -> list[int]:
        ids = [document_id for document_id, _ in self._load(*self._narrow(criteria, indexes))]
        self._collection.executemany("DELETE FROM documents WHERE id = ?", zip(ids))
        return ids

    def _narrow(self, criteria: Criteria, indexes: dict[str, int] | None = None) -> tuple[list[int], Criteria]:
        """The ids of the documents that an index admits, and the criteria still to be checked on them."""
        indexes = indexes or self._indexes()
        for field, condition in criteria.items():
            values = condition["$in"] if isinstance(condition, dict) and list(condition) == ["$in"] else [condition]
            if field in indexes and all(isinstance(value, str) for value in values):
                rows = self._select(
                    "SELECT document FROM entries WHERE index_id = ? AND value IN (SELECT value FROM json_each(?))",
                    indexes[field],
                    json.dumps(values),
                )
                return sorted({row[0] for row in rows}), {k: v for k, v in criteria.items() if k != field}
        rows = self._select("SELECT id FROM documents WHERE collection = ? ORDER BY id", self.collection_name)
        return [row[0] for row in rows], criteria

    def _load(self, ids: list[int], criteria: Criteria) -> Iterator[tuple[int, dict]]:
        """A page at a time, so that no read stays open while the caller writes."""
        for start in range(0, len(ids), _PAGE):
            rows = self._select(
                "SELECT id, body FROM documents WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
                json.dumps(ids[start : start + _PAGE]),
            )
            for document_id, body in rows:
                document = bson.decode(body)
                if not criteria or filter_applies(criteria, document):
                    yield document_id, document


def _open(path: str) -> sqlite3.Connection:
    deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
    while True:
        try:
            connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
            tables = {row[0] for row in connection.execute("SELECT name FROM sqlite_master")}
            if tables and "entries_by_document" not in tables:
                raise sqlite3.DatabaseError("it is another program's database")
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            if not tables:
                connection.executescript(_SCHEMA)
            return connection
        except sqlite3.DatabaseError as error:
            # SQLite's own timeout does not cover two processes switching a new file to WAL at once.
            if getattr(error, "sqlite_errorcode", None) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise KilnflowError(f"Cannot open {path} as a Kilnflow store: {error}.") from error
            time.sleep(0.05)


def _values(document: dict, field: str) -> list:
    """What a field holds, with a list standing for its members, as in a MongoDB index."""
    found = [value for value in iter_key_candidates(field, document) if value is not NOTHING]
    return [member for value in found for member in (value if isinstance(value, list) else [value])]


def _project(document: dict, properties: dict | list) -> dict:
    wanted = properties if isinstance(properties, dict) else dict.fromkeys(properties, 1)
    included = [field for field, keep in wanted.items() if keep]
    if not included:
        return pydash.omit(document, *wanted)
    if any("." in field for field in included):
        return pydash.pick(document, *included)
    return {field: document[field] for field in included if field in document}
