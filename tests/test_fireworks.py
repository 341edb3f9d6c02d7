"""Real FireWorks workers on a real MongoDB."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from atomate2.forcefields.jobs import ForceFieldRelaxMaker
from campaign import (
    ROUTING,
    SYSTEMS,
    assert_one_row_each,
    drain,
    edit,
    launches,
    relaxed,
    rlaunch,
    running,
    start_campaign,
    states,
    submit_slow,
    wait_for_some_relaxed,
    workers_by_stage,
)
from fireworks import FWorker
from helpers import ROOT, FragileSearch, kilnflow, perovskite, quick_screening, rows_of, run, science, wait_for
from jobflow import Flow, Response, job
from pymongo import MongoClient

from kilnflow.core.errors import KilnflowError
from kilnflow.flows import AssessmentMaker
from kilnflow.launch import api
from kilnflow.launch.cluster import mongod, templates
from kilnflow.launch.cluster.launchpad import open_launchpad
from kilnflow.stores.mongo import database

PASSWORD = "hunter2hunter2"


@pytest.fixture
def campaign(mongo_uri):
    start_campaign(mongo_uri)


def test_a_campaign_routes_each_job_keeps_its_password_and_matches_a_local_run(mongo_uri, monkeypatch):
    MongoClient(mongo_uri).get_default_database().command("createUser", "owner", pwd=PASSWORD, roles=["dbOwner"])
    uri = mongo_uri.replace("//", f"//owner:{PASSWORD}@")
    output = kilnflow("init", "--mongo-uri", uri)
    assert "qlaunch -l my_launchpad.yaml -w my_fworker_gpu.yaml -q my_qadapter_gpu.yaml rapidfire" in output.stdout
    api.submit_screening(quick_screening(), SYSTEMS)
    for name in [name for name in os.environ if name.startswith("KILNFLOW_")]:
        monkeypatch.delenv(name)
    logs = [output, *(run(*rlaunch(category)) for category in ("cpu", "gpu", "cpu")), kilnflow("status")]

    assert_one_row_each(9)
    assert workers_by_stage() == ROUTING
    local = api.run([quick_screening().make(system) for system in SYSTEMS], api.open_store("local.db"))
    assert science(api.export("materials")) == science(local)

    holders = [path for path in Path().rglob("*") if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in holders}
    assert modes == {"kilnflow.yaml": 0o600, "my_launchpad.yaml": 0o600}
    stored = [list(database(uri)[name].find()) for name in database(uri).list_collection_names()]
    assert PASSWORD not in repr((stored, [(log.stdout, log.stderr) for log in logs], api.open_store()))
    refusal = kilnflow("export", "materials", "--store", uri.replace("owner:", "other:"), status=1).stderr
    assert "Authentication failed" in refusal and PASSWORD not in refusal


def test_writes_are_journalled_and_queries_indexed(campaign):
    materials = api.open_store()["materials"]._collection
    assert materials.write_concern.document == open_launchpad().db.write_concern.document == {"j": True}
    for query in ({"chemsys": "La-Nb-O"}, {"formula": "LaNbO4"}, {"verdict": "plausible"}, {"gamma_opt": {"$lt": 0}}):
        assert "IXSCAN" in repr(materials.find(query).explain()["queryPlanner"]["winningPlan"])


def test_submitting_twice_duplicates_nothing(campaign):
    def submit(*systems):
        return [row["state"] for row in rows_of("screen", *systems, "--bundled", "--submit")]

    assert submit(*SYSTEMS[:2]) == ["submitted"] * 2
    assert submit("O-Cu-Ba", SYSTEMS[2]) == ["already submitted", "submitted"]
    flows = [AssessmentMaker(reference="bundled").make("BaTiO3") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert sum(rows[0]["state"] == "submitted" for rows in pool.map(api.submit, flows)) == 1
    launchpad = open_launchpad()
    assert len(api.status()) == 4
    assert launchpad.fireworks.count_documents({}) == sum(len(w["nodes"]) for w in launchpad.workflows.find())


def test_init_again_keeps_the_queue_and_the_users_edits(campaign, mongo_server):
    api.submit(AssessmentMaker(reference="bundled").make("BaTiO3"))
    edit("my_qadapter.yaml", qos="debug")
    edit("my_fworker.yaml", category="other")
    rows = {row["file"]: row for row in api.init()}
    assert {row["action"] for row in rows.values()} == {"kept"} and states() == {"batch 1": "ready"}
    assert "category cpu" in rows["my_fworker.yaml"]["problem"]
    with pytest.raises(KilnflowError, match="names another database"):
        api.init(f"{mongo_server}another")


def test_the_root_files_are_the_cpu_pair():
    assert (ROOT / "my_fworker.yaml").read_text() == templates.worker("cpu", None)
    assert (ROOT / "my_qadapter.yaml").read_text() == templates.adapter(
        "cpu", templates.Site(), Path("../.."), "rlaunch"
    )


def test_a_site_with_no_gpu_and_an_atomate2_maker(mongo_uri):
    start_campaign(mongo_uri, gpu=False)
    api.submit(
        AssessmentMaker(reference="bundled", relax=ForceFieldRelaxMaker(force_field_name="CHGNet")).make(perovskite())
    )
    drain("cpu")
    assert_one_row_each(1)
    assert api.export("materials")[0]["space_group"] == "Pm-3m"


@pytest.mark.parametrize(
    ("setting", "words"), [({"store": "local.db"}, "no persistent store"), ({"device": "cuda"}, "no GPU")]
)
def test_a_worker_that_is_set_up_wrongly_does_no_work(campaign, monkeypatch, setting, words):
    api.submit([AssessmentMaker(reference="bundled").make(formula) for formula in ("BaTiO3", "LaNbO4")])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    edit("kilnflow.yaml", **setting)
    run(*rlaunch())
    first, second = api.status()
    assert (first["state"], second["state"]) == ("failed", "ready") and words in first["cause"]
    assert not list(Path().rglob("*.db"))


def test_one_failure_holds_back_no_other_system_and_is_recovered(campaign):
    fault = Path("fault").absolute()
    fault.touch()
    api.submit_screening(quick_screening(generator=FragileSearch, search={"fault": str(fault)}), SYSTEMS)
    drain()
    assert states() == {"La-Nb-O": "failed", "Ba-Cu-O": "completed", "Na-O-Sn": "completed"}
    assert "RuntimeError: the generator is broken" in kilnflow("status").stdout and len(api.export("materials")) == 6
    fault.unlink()
    assert [row["stage"] for row in rows_of("recover")] == ["generate"]
    drain()
    assert_one_row_each(9)


@job
def fan_out():
    return Response(replace=quick_screening(2).make("La-Nb-O", "Ba-Cu-O"))


@pytest.mark.slow
def test_dynamic_jobs_are_routed_and_a_fan_out_can_be_rerun(campaign):
    api.submit(Flow([fan_out()]))
    drain()
    assert_one_row_each(4)
    assert workers_by_stage() == ROUTING | {("fan_out", "cpu"), ("store_inputs", "cpu")}
    finished = relaxed()
    for stage in ("fan_out", "formulas"):
        run("lpad", "rerun_fws", "-i", max(launch["fw_id"] for launch in launches() if launch["stage"] == stage))
        drain()
        assert_one_row_each(4)
    assert relaxed() == finished


@pytest.mark.slow
def test_a_worker_killed_with_signal_9(campaign):
    brake = submit_slow(12)
    drain("cpu")
    with running(rlaunch("gpu")):
        wait_for_some_relaxed()
        assert states() == {"La-Nb-O": "running"} and api.recover() == []
    brake.unlink()
    finished, report = relaxed(), kilnflow("status").stdout
    assert 0 < len(finished) < 12 and "1 lost" in report and "kilnflow recover" in report
    open_launchpad().workflows.update_many({}, {"$set": {"locked": True}})  # as if it had died holding the lock
    assert [row["action"] for row in api.recover()] == ["unlocked its workflow", "rerun"]
    drain("gpu", "cpu")
    assert finished.items() < relaxed().items()
    assert [row["updated"] for row in api.build()[:3]] == [0, 0, 0]
    assert_one_row_each(12)


def test_a_silent_run_is_lost_and_a_stranded_job_is_woken(campaign):
    api.submit([AssessmentMaker(reference="bundled").make(formula) for formula in ("BaTiO3", "LaNbO4")])
    launchpad = open_launchpad()
    taken, _ = launchpad.checkout_fw(FWorker(), ".")
    launchpad.fireworks.update_one({"state": "READY"}, {"$set": {"state": "WAITING"}})  # an interrupted submission
    assert sorted(row["state"] for row in api.status()) == ["running", "waiting"]
    assert [(row["fw_id"] == taken.fw_id, row["action"]) for row in api.recover(lost_after=0)] == [
        (True, "rerun"),
        (False, "made ready"),
    ]
    drain("cpu")
    assert_one_row_each(2)


@pytest.mark.slow
def test_mongod_killed_and_restarted(mongo_server):
    folder = Path.cwd() / "mongodb"
    try:
        start_campaign(start_mongod=True)
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and not mongod.running(folder).net_connections("inet")
        brake = submit_slow(12)
        drain("cpu")
        with running(rlaunch("gpu")) as (worker,):
            wait_for_some_relaxed()
            finished = relaxed()
            mongod.running(folder).kill()
            wait_for(lambda: not mongod.running(folder))
            kilnflow("mongod", "start")
            brake.unlink()
            worker.wait(180)
        api.recover()
        drain("gpu", "cpu")
        assert finished.items() < relaxed().items()
        assert_one_row_each(12)
    finally:
        mongod.stop(folder)


@pytest.mark.slow
def test_four_workers_racing(campaign):
    edit("kilnflow.yaml", systems_per_gpu_job=2)
    systems = [*SYSTEMS, "Ca-O-Ti", "K-Mn-O", "Li-O-Zr"]
    api.submit_screening(quick_screening(), systems)
    api.submit_screening(quick_screening(2), systems)  # the same candidates again, under another key
    with running(*([*rlaunch(category), "--nlaunches", "infinite"] for category in ("cpu", "cpu", "cpu", "gpu"))):
        wait_for(lambda: {row["state"] for row in api.status()} == {"completed"})
    assert_one_row_each(18)
    ids = [launch["fw_id"] for launch in launches()]
    assert len(ids) == len(set(ids))
