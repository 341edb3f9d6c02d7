"""How far each system has got, what failed and why, and which runs are lost."""

import datetime
import shutil
import socket
import subprocess
from collections import defaultdict
from typing import Any, NamedTuple

import psutil
from fireworks import LaunchPad, fw_config

from .launchpad import open_launchpad

# A batch takes the first of these that any of its jobs is in.
_PRECEDENCE = ["failed", "lost", "defused", "paused", "running", "reserved", "ready", "waiting", "completed"]
_CHECKOUT_SECONDS = 60  # longer than any live worker spends between two writes of one state change


class JobState(NamedTuple):
    fw_id: int
    workflow: int  # its lowest fw_id
    batches: list[str]
    stage: str
    partition: str
    state: str
    cause: str | None


def status(lost_after: float | None = None) -> list[dict[str, Any]]:
    """One row per system or batch. Jobs are counted, since a workflow can read COMPLETED with one of them fizzled."""
    batches = defaultdict(list)
    for job in job_states(open_launchpad(), lost_after):
        for label in job.batches:
            batches[job.workflow, label].append(job)
    rows = []
    for (workflow, label), jobs in sorted(batches.items()):
        foremost = min(jobs, key=lambda job: (_PRECEDENCE.index(job.state), job.fw_id))
        done = sum(job.state == "completed" for job in jobs)
        current = {
            "stage": foremost.stage,
            "partition": foremost.partition,
            "fw_id": foremost.fw_id,
            "cause": foremost.cause,
        }
        rows.append(
            {
                "batch": label,
                "workflow": workflow,
                "state": foremost.state,
                "jobs_done": done,
                "jobs": len(jobs),
            }
            | (dict.fromkeys(current) if done == len(jobs) else current)
        )
    return rows


def job_states(launchpad: LaunchPad, lost_after: float | None = None) -> list[JobState]:
    """Kilnflow's jobs on the LaunchPad. A run is lost once its worker is gone, or silent ``lost_after`` seconds."""
    workflows = {node: min(w["nodes"]) for w in launchpad.workflows.find({}, {"nodes": 1}) for node in w["nodes"]}
    fields = [
        "fw_id",
        "name",
        "state",
        "updated_on",
        "launches",
        "spec.stage",
        "spec.batches",
        "spec._category",
    ]
    fireworks = list(launchpad.fireworks.find({"spec.stage": {"$exists": True}, "state": {"$ne": "ARCHIVED"}}, fields))
    unsettled = [fw["launches"][-1] for fw in fireworks if fw["launches"] and fw["state"] != "COMPLETED"]
    fields = ["launch_id", "state", "state_history", "worker", "action.stored_data._exception._stacktrace"]
    launches = {
        launch["launch_id"]: launch for launch in launchpad.launches.find({"launch_id": {"$in": unsettled}}, fields)
    }
    queued = _slurm_jobs() if launches else None  # after the launches, so that a job submitted meanwhile is not missed
    silence = fw_config.RUN_EXPIRATION_SECS if lost_after is None else lost_after

    states = []
    for firework in fireworks:
        if firework["fw_id"] in workflows:
            launch = launches.get(firework["launches"][-1]) if firework["launches"] else None
            state, cause, spec = firework["state"].lower(), None, firework["spec"]
            if state == "fizzled":
                state, cause = "failed", _failure(launch)
            elif state in ("running", "reserved") and (cause := _loss(firework, launch, queued, silence)):
                state = "lost"
            batches = spec.get("batches") or [firework["name"]]
            states.append(
                JobState(
                    firework["fw_id"],
                    workflows[firework["fw_id"]],
                    batches,
                    spec["stage"],
                    spec["_category"],
                    state,
                    cause,
                )
            )
    return states


def _failure(launch: dict[str, Any] | None) -> str:
    """The exception that ends the traceback."""
    trace = ((launch or {}).get("action") or {}).get("stored_data", {}).get("_exception", {}).get("_stacktrace") or ""
    lines = [line for line in trace.rpartition("\n  File ")[2].splitlines()[1:] if line and not line.startswith(" ")]
    return " ".join(lines).removeprefix("kilnflow.core.errors.KilnflowError: ")[:500] or "No cause was recorded."


def _loss(
    firework: dict[str, Any], launch: dict[str, Any] | None, queued: set[str] | None, silence: float
) -> str | None:
    if launch is None or launch["state"] != firework["state"]:
        interrupted = _age(launch["state_history"][-1]["created_on"] if launch else firework["updated_on"])
        return "Its worker stopped while changing its state." if interrupted > min(silence, _CHECKOUT_SECONDS) else None
    latest, worker = launch["state_history"][-1], launch.get("worker", {})
    slurm_job = worker.get("slurm_job") or launch["state_history"][0].get("reservation_id")
    if slurm_job and queued is not None and str(slurm_job) not in queued:
        return f"Slurm job {slurm_job} is gone."
    if worker.get("host") == socket.gethostname() and not _is_alive(worker["pid"]):
        return f"Process {worker['pid']} is gone."
    waits_in_queue = launch["state"] == "RESERVED" and slurm_job
    if waits_in_queue and queued is not None:
        return None
    age = _age(latest.get("updated_on") or latest["created_on"])
    limit = fw_config.RESERVATION_EXPIRATION_SECS if waits_in_queue else silence
    return f"It has been silent for {age:.0f} s." if age > limit else None


def _age(moment: str | datetime.datetime) -> float:
    """Seconds since a time in UTC, which FireWorks stores now as text and now as a date."""
    moment = datetime.datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return (datetime.datetime.now(datetime.UTC) - moment.replace(tzinfo=datetime.UTC)).total_seconds()


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _slurm_jobs() -> set[str] | None:
    """The ids in Slurm's queue, or None where Slurm cannot be asked."""
    if not shutil.which("squeue"):
        return None
    try:
        command = ["squeue", "--all", "--noheader", "--format=%A"]
        return set(subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout.split())
    except subprocess.SubprocessError:
        return None
