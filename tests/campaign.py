"""What the tests of FireWorks and of Slurm share."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import yaml
from helpers import SCRIPTS, SlowCHGNet, quick_screening, run, wait_for

from kilnflow.launch import api
from kilnflow.launch.cluster.launchpad import open_launchpad
from kilnflow.makers import RelaxMaker

SYSTEMS = ["La-Nb-O", "Ba-Cu-O", "Na-O-Sn"]
WORKERS = {"cpu": "my_fworker.yaml", "gpu": "my_fworker_gpu.yaml"}


def start_campaign(uri=None, **options):
    """`init` in the working folder, with FireWorks' pauses cut short."""
    rows = api.init(uri, **options)
    edit("FW_config.yaml", RAPIDFIRE_SLEEP_SECS=1, QUEUE_UPDATE_INTERVAL=0.2)
    return rows


def edit(file, **changes):
    Path(file).write_text(yaml.safe_dump(yaml.safe_load(Path(file).read_text()) | changes))


def rlaunch(category="cpu"):
    return ["rlaunch", "-l", "my_launchpad.yaml", "-w", WORKERS[category], "rapidfire"]


def drain(*categories):
    """Run workers of these categories in turn, until they have nothing left to do."""
    ready = open_launchpad().fireworks.count_documents
    while pending := [c for c in categories or WORKERS if ready({"state": "READY", "spec._category": c})]:
        run(*rlaunch(pending[0]))


@contextmanager
def running(*commands):
    processes = [
        subprocess.Popen([SCRIPTS / c[0], *c[1:]], stdout=subprocess.DEVNULL, start_new_session=True) for c in commands
    ]
    try:
        yield processes
    finally:
        for process in processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def submit_slow(count):
    """A system whose relaxation crawls until the returned file is removed."""
    brake = Path("brake").absolute()
    brake.touch()
    api.submit(quick_screening(count, relax=RelaxMaker(potential=SlowCHGNet(brake=str(brake)))).make("La-Nb-O"))
    return brake


def wait_for_some_relaxed():
    wait_for(api.open_store()["ground_states"].count)


def relaxed():
    return {record["key"]: record["created_at"] for record in api.open_store()["ground_states"].query()}


def states():
    return {row["batch"]: row["state"] for row in api.status()}


def wait_until_completed():
    wait_for(lambda: set(states().values()) == {"completed"} or "failed" in states().values())


def assert_one_row_each(count):
    assert set(states().values()) == {"completed"}, api.status()
    for collection in ("materials", "gamma_opt"):
        formulas = [row["formula"] for row in api.export(collection)]
        assert len(formulas) == len(set(formulas)) == count


def launches():
    """Each launch, with the stage of its job."""
    launchpad = open_launchpad()
    stages = {firework["fw_id"]: firework["spec"]["stage"] for firework in launchpad.fireworks.find()}
    return [launch | {"stage": stages[launch["fw_id"]]} for launch in launchpad.launches.find()]


def workers_by_stage():
    return {(launch["stage"], launch["fworker"]["category"]) for launch in launches()}


ROUTING = {
    (stage, "cpu")
    for stage in ("reference", "formulas", "generate", "phase diagram", "reaction network", "score", "build")
}
ROUTING |= {("relax", "gpu")}
