import datetime
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import unpack_release, wait_for
from hypothesis import given
from hypothesis import strategies as st

from kilnflow.core.errors import KilnflowError
from kilnflow.core.thermo.selectivity import Criteria
from kilnflow.stores import open_store
from kilnflow.stores.builders import build
from kilnflow.stores.mongo import SharedMongoStore
from kilnflow.stores.queries import export
from kilnflow.stores.records import DOCUMENT_TYPES, load_records
from kilnflow.stores.results import COLLECTIONS
from kilnflow.stores.schema import SCHEMA_VERSION
from kilnflow.stores.sqlite import SQLiteStore

DOCUMENTS = [
    {
        "key": f"k{i}",
        "n": i % 7,
        "tag": "abc"[i % 3],
        "tags": list("abc"[: i % 4]),
        "inner": {"x": i / 2, "y": "abc"[i % 2]},
    }
    | ({"maybe": None if i % 4 else i} if i % 2 == 0 else {})
    for i in range(30)
]
letters = st.sampled_from("abcd")
text_conditions = letters | st.fixed_dictionaries({"$in": st.lists(letters)}) | st.fixed_dictionaries({"$ne": letters})
number_conditions = st.dictionaries(st.sampled_from(["$lt", "$gte", "$ne"]), st.integers(0, 9), min_size=1) | st.none()
queries = st.fixed_dictionaries(
    {},
    optional=dict.fromkeys(["tag", "tags", "inner.y"], text_conditions)
    | dict.fromkeys(["n", "inner.x", "maybe"], number_conditions),
)


@pytest.fixture(scope="module")
def twins(tmp_path_factory, mongo_server):
    stores = SQLiteStore(tmp_path_factory.mktemp("twins") / "a.db", "c"), SharedMongoStore(f"{mongo_server}twins", "c")
    for store in stores:
        store.ensure_index("tags")
        store.update([document | {"tag": "d", "tags": ["d"]} for document in DOCUMENTS[:9]])
        store.update(DOCUMENTS)
        store.ensure_index("inner.y")
        store.remove_docs({"n": 6})
    return stores


@given(queries, st.sampled_from(["n", "maybe", "tag"]), st.sampled_from([1, -1]), st.integers(0, 3), st.integers(0, 5))
def test_queries_match_mongodb(twins, criteria, field, direction, skip, limit):
    for properties in ({"_id": 0}, {"key": 1, "inner.x": 1, "_id": 0}):
        ours, theirs = (
            list(s.query(criteria, properties, {field: direction, "key": 1}, skip=skip, limit=limit)) for s in twins
        )
        assert ours == theirs
    assert twins[0].count(criteria) == twins[1].count(criteria)
    assert sorted(twins[0].distinct("tag", criteria)) == sorted(twins[1].distinct("tag", criteria))


def test_groupby_matches_mongodb(twins):
    ours, theirs = ({key["tag"]: len(group) for key, group in store.groupby("tag")} for store in twins)
    assert ours == theirs


def test_an_update_is_all_or_nothing_and_keeps_types():
    store, document = SQLiteStore("a.db", "c"), {"key": "a", "last_updated": datetime.datetime(2026, 1, 2)}
    store.update(document)
    with pytest.raises(KeyError):
        store.update([{"key": "a"}, {"no key": 1}])
    assert list(store.query()) == [document | {"schema_version": SCHEMA_VERSION}]
    assert store.last_updated == document["last_updated"]


def writer(name, count):
    code = f"""
from kilnflow.stores.sqlite import SQLiteStore
store = SQLiteStore("a.db", "c")
for i in range({count}):
    store.update([{{"key": f"{name}{{i}}"}}, {{"key": "contested", "by": "{name}"}}])
    print(i, flush=True)
"""
    with Path(name).open("w") as acknowledged:
        return subprocess.Popen([sys.executable, "-c", code], stdout=acknowledged)


def test_racing_and_killed_writers_lose_nothing():
    victim, others = writer("v", 10**6), [writer(name, 50) for name in "abc"]
    wait_for(lambda: len(Path("v").read_text().split()) > 20)
    victim.kill()
    assert [process.wait() for process in (victim, *others)] == [-9, 0, 0, 0]
    keys = [document["key"] for document in SQLiteStore("a.db", "c").query()]
    assert len(keys) == len(set(keys))
    assert {f"{name}{i}" for name in "vabc" for i in Path(name).read_text().split()} <= set(keys)


def test_files_that_are_not_ours_are_left_alone():
    Path("notes.txt").write_text("not a database, " * 20)
    sqlite3.connect("other.db").execute("CREATE TABLE mine (x)").connection.close()
    for name in ("notes.txt", "other.db"):
        before = Path(name).read_bytes()
        with pytest.raises(KilnflowError, match="as a Kilnflow store"):
            open_store(name)
        assert Path(name).read_bytes() == before


def test_a_store_from_a_later_release_is_refused():
    SQLiteStore("a.db", "about").update({"key": "format", "schema_version": 99})
    with pytest.raises(KilnflowError, match="format 99"):
        open_store("a.db")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_store_opens_whole(release):
    unpack_release(release)
    store = open_store("old.db")
    written = dict(sqlite3.connect("old.db").execute("SELECT collection, count(*) FROM documents GROUP BY collection"))
    assert {name: store[name].count() for name in COLLECTIONS} == {name: written.get(name, 0) for name in COLLECTIONS}
    assert written.keys() - COLLECTIONS.keys() == {"about", "jobs"}
    for name in DOCUMENT_TYPES:
        assert len(load_records(store, name, store[name].distinct("key"))) == store[name].count()
    before = export(store, "materials")
    build(store, Criteria(max_gamma=1))
    build(store, Criteria())
    assert export(store, "materials") == before and len(before) == 3
