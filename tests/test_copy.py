import shutil
from pathlib import Path

import pytest
from helpers import unpack_release
from pymongo.errors import AutoReconnect
from typer.testing import CliRunner

from kilnflow.core.errors import KilnflowError
from kilnflow.core.thermo.selectivity import Criteria
from kilnflow.flows import AssessmentMaker
from kilnflow.launch import api
from kilnflow.launch.cli import app
from kilnflow.launch.stored import copy
from kilnflow.makers import ScoreMaker
from kilnflow.stores import open_store, transfer
from kilnflow.stores.mongo import SharedMongoStore
from kilnflow.stores.results import COLLECTIONS
from kilnflow.stores.schema import SCHEMA_VERSION
from kilnflow.stores.sqlite import SQLiteStore

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def collections(store):
    return {"jobs": store.docs_store, "job_data": store.additional_stores["data"]} | {n: store[n] for n in COLLECTIONS}


def contents(location):
    with open_store(location) as store:
        return {
            name: sorted(collection.query(properties={"_id": 0}), key=repr)
            for name, collection in collections(store).items()
        }


@pytest.fixture
def source():
    """A store with something in every collection. Its jobs predate their ``schema_version``, so they are rewritten."""
    unpack_release("0.1.0")
    Path("old.db").rename("source.db")
    with open_store("source.db") as store:
        store.docs_store.update(list(store.docs_store.query()), key=["uuid", "index"])
        store.update([{"uuid": "u", "index": index, "output": [index]} for index in (1, 2)], save={"data": "output"})
        for name in COLLECTIONS:
            if not store[name].count():
                store[name].update({"key": "only"})
    return "source.db"


def test_every_document_has_a_schema_version(store):
    api.run(AssessmentMaker(reference="bundled", score=ScoreMaker(models=[])).make("BaTiO3"), store)
    store.update({"uuid": "u", "index": 1, "output": [1]}, save={"data": "output"})
    versions = {name: [d.get("schema_version") for d in each.query()] for name, each in collections(store).items()}
    assert versions["jobs"] and versions["job_data"] and versions["materials"]
    assert {version for found in versions.values() for version in found} == {SCHEMA_VERSION}


def test_results_go_to_mongodb_and_back_unchanged(source, mongo_uri):
    expected = contents(source)
    there = copy(source, mongo_uri)
    assert {row["collection"]: row["copied"] for row in there} == {name: len(each) for name, each in expected.items()}
    assert CliRunner().invoke(app, ["copy", mongo_uri, "back.db"]).exit_code == 0
    assert contents(mongo_uri) == contents("back.db") == expected
    assert copy(source, mongo_uri) == [row | {"copied": 0, "kept": row["copied"]} for row in there]
    assert open_store(mongo_uri).get_output("u", load=True) == [2]


def test_the_destination_keeps_what_it_holds(source, caplog):
    shutil.copy(source, "other.db")
    api.assess("CaTiO3", reference="bundled", models=[], store="other.db")
    api.build(Criteria(max_gamma=-10), "other.db")
    before = contents("other.db")
    rows = {row["collection"]: row for row in copy(source, "other.db")}
    assert contents("other.db") == before
    assert rows["materials"]["differing"] == 3 and "kilnflow build" in caplog.text


def test_an_interrupted_copy_leaves_a_working_store_and_goes_on(source, mongo_uri, monkeypatch):
    update, batches = SharedMongoStore.update, []

    def failing(store, documents, key=None):
        if store.collection_name == "gamma_opt":
            batches.append(len(documents))
            if len(batches) == 2:
                raise AutoReconnect("connection closed")
        update(store, documents, key)

    monkeypatch.setattr(transfer, "BATCH", 2)
    monkeypatch.setattr(SharedMongoStore, "update", failing)
    with pytest.raises(KilnflowError, match="stopped in gamma_opt"):
        copy(source, mongo_uri)
    assert api.export("materials", store=mongo_uri) == []
    copy(source, mongo_uri)
    assert contents(mongo_uri) == contents(source) and batches == [2, 1, 1]


def test_a_wrong_address_is_refused_without_its_password(source, mongo_uri):
    SQLiteStore("later.db", "about").update({"key": "format", "schema_version": 99})
    stranger = mongo_uri.replace("mongodb://", "mongodb://nobody:hunter2@")
    for origin, destination, words in [
        (source, stranger, "Cannot use MongoDB"),
        (stranger.replace("hunter2", "hunter2@:/"), "new.db", "malformed"),
        (f"{mongo_uri}?appname=hunter2", "new.db", "holds no results"),
        ("missing.db", "new.db", "no store at"),
        ("later.db", "new.db", "format 99"),
    ]:
        with pytest.raises(KilnflowError, match=words) as refusal:
            copy(origin, destination)
        assert "hunter2" not in str(refusal.value)
    assert not Path("new.db").exists()
