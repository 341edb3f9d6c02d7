"""Flows as FireWorks workflows, and what a worker does with one of their jobs.

jobflow's own conversion copies the store, password included, into every FireWork, and leaves dynamic
jobs on their parent's partition or on none. Here the worker supplies the store, and every job is routed.
"""

import json
import os
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from fireworks import FiretaskBase, Firework, FWAction, Workflow, explicit_serialize
from monty.json import MontyDecoder, jsanitize

from ...core.device import resolve_device
from ...core.errors import KilnflowError
from ...core.settings import SETTINGS_FILE, load_settings, settings_from

if TYPE_CHECKING:
    from jobflow import Flow, Job

    from ...stores import ResultStore

WORKER_SETTINGS_KEY = "kilnflow_settings"  # in a FireWorker's env


def to_workflow(flow: "Flow", ids: Iterator[int] | None = None, inherited: dict[str, Any] | None = None) -> Workflow:
    """One FireWork per job. A job that names no partition, or any job on a site with no GPU, goes to ``cpu``."""
    from jobflow import OnMissing

    has_gpu = load_settings().gpu
    fireworks: dict[str, Firework] = {}
    for job, parents in flow.iterflow():
        spec = {"stage": job.name} | (inherited or {}) | job.metadata | job.config.manager_config
        spec |= {"_add_launchpad_and_fw_id": True, "_add_fworker": True}
        if spec.setdefault("_category", "cpu") == "gpu" and not has_gpu:
            spec["_category"] = "cpu"
        if job.config.on_missing_references != OnMissing.ERROR:
            spec["_allow_fizzled_parents"] = True
        # As text, so that `lpad` and the launchers never decode it, nor FireWorks turn a name into a date.
        task = RunJob(job=json.dumps(jsanitize(job.as_dict())))
        earlier = [fireworks[parent] for parent in parents if parent in fireworks]
        fireworks[job.uuid] = Firework([task], spec, job.name, fw_id=next(ids) if ids else None, parents=earlier)
    return Workflow(list(fireworks.values()), name=flow.name)


@explicit_serialize
class RunJob(FiretaskBase):
    """Runs one jobflow job against the store in the worker's own settings."""

    required_params: ClassVar = ["job"]

    def run_task(self, fw_spec: dict[str, Any]) -> FWAction:
        from jobflow import Flow

        self._sign_launch()
        with settings_from(_find_settings(fw_spec.get("_fw_env", {}))):
            try:
                store = _check_worker()
            except KilnflowError:
                # This job fizzles with the cause, for `kilnflow status`. The worker then takes no other.
                self.fworker.category = "refused to start"
                raise
            job: Job = MontyDecoder().decode(self["job"])
            job.metadata["fw_id"] = self.fw_id
            job.config.pass_manager_config = False
            response = job.run(store=store)

            inherited = {"batches": fw_spec.get("batches", [])}
            detours, additions = (
                [to_workflow(flow, inherited=inherited) for flow in flows if isinstance(flow, Flow)]
                for flows in ((response.replace, response.detour), (response.addition,))
            )
        return FWAction(
            stored_data=response.stored_data,
            detours=detours,
            additions=additions,
            defuse_workflow=response.stop_jobflow,
            defuse_children=response.stop_children,
        )

    def _sign_launch(self) -> None:
        """Note who runs this launch, so that its loss shows at once and not only when its pings have stopped."""
        worker = {
            "host": socket.gethostname(),
            "pid": os.getpid(),
            "slurm_job": os.environ.get("SLURM_JOB_ID"),
        }
        self.launchpad.launches.update_many(
            {"fw_id": self.fw_id, "state": "RUNNING", "worker": {"$exists": False}},
            {"$set": {"worker": worker}},
        )


def _find_settings(env: dict[str, Any]) -> Path | None:
    """The file that the FireWorker names, or else the nearest one above the launch folder."""
    if WORKER_SETTINGS_KEY in env:
        return Path(env[WORKER_SETTINGS_KEY])
    above = (folder / SETTINGS_FILE for folder in (Path.cwd(), *Path.cwd().parents))
    return next((path for path in above if path.is_file()), None)


def _check_worker() -> "ResultStore":
    from ...stores import open_store
    from ...stores.mongo import is_mongo_uri

    if not is_mongo_uri(load_settings().store):
        raise KilnflowError(
            "This worker has no persistent store, so its results would be lost. "
            f"Its {SETTINGS_FILE} must give a MongoDB URI as the store: run `kilnflow init`."
        )
    resolve_device()
    return open_store()
