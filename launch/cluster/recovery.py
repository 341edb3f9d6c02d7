"""Putting lost and failed work back in line. Rerunning is always safe, since jobs skip what is already stored."""

import time
from typing import Any

from fireworks import LaunchPad

from .launchpad import open_launchpad
from .status import job_states

LOCK_WATCH_SECONDS = 5.0  # a live worker holds a workflow's lock for milliseconds


def recover(lost_after: float | None = None) -> list[dict[str, Any]]:
    """Rerun what was lost or fizzled, and mend what a killed worker left half done. Returns a row per action."""
    launchpad = open_launchpad()
    rows = [{"fw_id": fw_id, "action": "unlocked its workflow"} for fw_id in _release_stale_locks(launchpad)]
    jobs = job_states(launchpad, lost_after)
    for job in jobs:
        if job.state in ("lost", "failed"):
            abandoned = launchpad.fireworks.find_one({"fw_id": job.fw_id}, ["launches"])["launches"]
            launchpad.rerun_fw(job.fw_id)
            launchpad.launches.update_many({"launch_id": {"$in": abandoned}}, {"$set": {"state": "FIZZLED"}})
            rows.append(
                {
                    "fw_id": job.fw_id,
                    "action": "rerun",
                    "stage": job.stage,
                    "batch": ", ".join(job.batches),
                    "cause": job.cause,
                }
            )
    return rows + [
        {"fw_id": fw_id, "action": "made ready"} for fw_id in _wake_stranded(launchpad, {job.fw_id for job in jobs})
    ]


def _release_stale_locks(launchpad: LaunchPad) -> list[int]:
    """A lock records no owner, so one is stale if it is never seen open and its workflow does not change."""

    def locked() -> set[tuple[int, Any]]:
        return {
            (min(w["nodes"]), w["updated_on"])
            for w in launchpad.workflows.find({"locked": True}, ["nodes", "updated_on"])
        }

    stale, deadline = locked(), time.monotonic() + LOCK_WATCH_SECONDS
    while stale and time.monotonic() < deadline:
        time.sleep(0.05)
        stale &= locked()
    for fw_id, _ in stale:
        launchpad.workflows.update_one({"nodes": fw_id}, {"$unset": {"locked": True}})
    return sorted(fw_id for fw_id, _ in stale)


def _wake_stranded(launchpad: LaunchPad, ours: set[int]) -> list[int]:
    """Jobs that still wait though their parents are done. FireWorks' refresh is what `lpad admin refresh` calls."""
    states = {fw["fw_id"]: fw["state"] for fw in launchpad.fireworks.find({}, ["fw_id", "state"])}
    woken = []
    for workflow in launchpad.workflows.find({}, ["nodes", "parent_links", "fw_states"]):
        nodes = sorted(ours.intersection(workflow["nodes"]))
        for fw_id in nodes:
            if workflow["fw_states"][str(fw_id)] != states[fw_id] and states[fw_id] == "COMPLETED":
                launchpad._refresh_wf(fw_id)
        for fw_id in nodes:
            parents = workflow["parent_links"].get(str(fw_id), [])
            if states[fw_id] == "WAITING" and all(states[parent] == "COMPLETED" for parent in parents):
                launchpad._refresh_wf(fw_id)
                woken.append(fw_id)
    return woken
