"""`qlaunch` and `sbatch` on a real one-node Slurm, on loopback, with a pretend GPU."""

import os
import shutil
import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import yaml
from campaign import (
    ROUTING,
    SYSTEMS,
    WORKERS,
    assert_one_row_each,
    drain,
    edit,
    launches,
    relaxed,
    running,
    start_campaign,
    states,
    submit_slow,
    wait_for_some_relaxed,
    wait_until_completed,
    workers_by_stage,
)
from conftest import skip_outside_ci
from helpers import ROOT, SCRIPTS, quick_screening, wait_for

from kilnflow.flows import AssessmentMaker
from kilnflow.launch import api
from kilnflow.launch.cluster.templates import Site

pytestmark = pytest.mark.slow


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture(scope="module", autouse=True)
def cluster():
    if not shutil.which("slurmctld") or os.geteuid() != 0:
        skip_outside_ci("a test Slurm needs root and the packages slurmctld, slurmd, slurm-client and munge")
    host = socket.gethostname().split(".")[0]
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "SlurmUser": "root",
            "AuthInfo": f"socket={folder}/munge.sock",
            "StateSaveLocation": folder,
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "slurmd.pid",
            "ProctrackType": "proctrack/linuxproc",
            "MailProg": "/bin/true",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0",
            "ReturnToService": 2,
            "MinJobAge": 3600,
            "GresTypes": "gpu",
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:1",
        }
        partitions = [f"PartitionName={name} Nodes={host} State=UP" for name in ("cpu", "gpu")]
        (folder / "slurm.conf").write_text("\n".join([*(f"{k}={v}" for k, v in settings.items()), *partitions, ""]))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        subprocess.run(["mungekey", "-c", "-k", folder / "munge.key"], check=True)
        files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munged.pid", "seed-file": "munged.seed"}
        daemons = [subprocess.Popen(["munged", "-F", *(f"--{k}={folder / v}" for k, v in files.items())])]
        try:
            wait_for((folder / "munge.sock").exists, 20)
            daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
            wait_for(lambda: "idle" in slurm("sinfo"), 60)
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


@pytest.fixture(autouse=True)
def empty_queue(cluster):
    yield
    slurm("scancel", "--user=root")
    wait_for(lambda: not slurm("squeue", "--noheader"))


@pytest.fixture
def campaign(mongo_uri):
    assert not any(row["problem"] for row in start_campaign(mongo_uri, site=Site(cores=1)))


def accept_the_pretend_gpu():
    script = yaml.safe_load(Path("my_qadapter_gpu.yaml").read_text())["pre_rocket"]
    edit("my_qadapter_gpu.yaml", pre_rocket=script.replace("KILNFLOW_DEVICE=cuda", "KILNFLOW_DEVICE=auto"))


def qlaunch(category, *options, count="infinite"):
    files = ["-l", "my_launchpad.yaml", "-w", WORKERS[category], "-q", WORKERS[category].replace("fworker", "qadapter")]
    return ["qlaunch", *files, *options, "rapidfire", "-m", "2", "--nlaunches", str(count)]


@pytest.mark.parametrize("options", [[], ["-r"]], ids=["pilots", "reservations"])
def test_three_systems_each_job_on_its_partition(campaign, options):
    accept_the_pretend_gpu()
    api.submit_screening(quick_screening(), SYSTEMS)
    with running(qlaunch("cpu", *options), qlaunch("gpu", *options)):
        wait_until_completed()
    assert_one_row_each(9)
    assert workers_by_stage() == ROUTING
    partitions = dict(
        line.split() for line in slurm("squeue", "--states=all", "--noheader", "--format=%A %P").splitlines()
    )
    ran = [(launch["fworker"]["category"], job) for launch in launches() for job in slurm_jobs_of(launch)]
    assert len(ran) == len(launches()) and all(partitions[job] == category for category, job in ran)
    assert (len(set(ran)) == len(ran)) == bool(options)


def slurm_jobs_of(launch):
    """From the name of the output file in or above the launch folder."""
    folder = Path(launch["launch_dir"])
    return [path.stem.rpartition("-")[2] for place in (folder, folder.parent) for path in place.glob("*.out")]


def test_scancel_while_running(campaign):
    accept_the_pretend_gpu()
    brake = submit_slow(12)
    drain("cpu")
    with running(qlaunch("gpu", count=1)):
        wait_for_some_relaxed()
        assert states() == {"La-Nb-O": "running"}
    slurm("scancel", "--partition=gpu")
    wait_for(lambda: states() == {"La-Nb-O": "lost"}, 60)
    brake.unlink()
    finished = relaxed()
    assert [row["stage"] for row in api.recover()] == ["relax"]
    with running(qlaunch("cpu"), qlaunch("gpu")):
        wait_until_completed()
    assert finished.items() < relaxed().items()
    assert_one_row_each(12)


def test_scancel_while_pending(campaign):
    api.submit(AssessmentMaker(reference="bundled").make("BaTiO3"))
    edit("my_qadapter.yaml", cpus_per_task=4)
    slurm("sbatch", "--partition=cpu", "--wrap=sleep 600")
    with running(qlaunch("cpu", "-r", count=1)) as (launcher,):
        launcher.wait()
    assert states() == {"batch 1": "reserved"} and api.recover(lost_after=0) == []
    slurm("scancel", "--state=PENDING")
    wait_for(api.recover, 30)
    drain("cpu")
    assert_one_row_each(1)


def test_the_gpu_adapter_demands_cuda(campaign):
    api.submit(quick_screening().make("La-Nb-O"))
    drain("cpu")
    script = yaml.safe_load(Path("my_qadapter_gpu.yaml").read_text())["pre_rocket"]
    edit("my_qadapter_gpu.yaml", pre_rocket=f"{script}export CUDA_VISIBLE_DEVICES=")
    with running(qlaunch("gpu", count=1)):
        wait_until_completed()
    assert "sees no GPU" in api.status()[0]["cause"] and not relaxed()


def test_init_shows_slurms_objection(mongo_uri):
    rows = {row["file"]: row["problem"] for row in api.init(mongo_uri, site=Site(gpu_partition="nowhere"))}
    assert rows["my_qadapter.yaml"] is None and "invalid partition" in rows["my_qadapter_gpu.yaml"].lower()


def test_the_root_pair_works(mongo_uri):
    for name in ("my_fworker.yaml", "my_qadapter.yaml"):
        shutil.copy(ROOT / name, name)
    start_campaign(mongo_uri)
    script = yaml.safe_load(Path("my_qadapter.yaml").read_text())["pre_rocket"]
    edit("my_qadapter.yaml", pre_rocket=f"source {SCRIPTS}/activate\n{script}")
    api.submit(AssessmentMaker(reference="bundled").make("BaTiO3"))
    with running(["qlaunch", "rapidfire", "-m", "1"]):
        wait_until_completed()
    assert "../../my_fworker.yaml" in script
    assert_one_row_each(1)
