"""Sending flows to the LaunchPad, each batch at most once."""

from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from fireworks import LaunchPad
from jobflow import Flow
from pymongo.errors import DuplicateKeyError

from ...core.errors import KilnflowError
from ...core.iterables import chunks
from ...core.progress import track
from ...core.settings import load_settings
from ...flows import ScreeningMaker
from ...stores import open_store
from ...stores.mongo import is_mongo_uri
from .firetask import to_workflow
from .launchpad import BATCH_KEYS, open_launchpad, prepare_launchpad

Rows = list[dict[str, Any]]


def submit(flows: Flow | Iterable[Flow], store: str | Path | None = None) -> Rows:
    """Add one workflow per flow. Returns a row per system or batch, saying whether it was there already."""
    launchpad = _ready_launchpad(store)
    return [
        row for flow in track([flows] if isinstance(flows, Flow) else flows, "submit") for row in _add(launchpad, flow)
    ]


def submit_screening(maker: ScreeningMaker, systems: Sequence[str], store: str | Path | None = None) -> Rows:
    """Submit the systems that are not there yet, pooled so that each relaxation job fills a GPU."""
    launchpad, settings = _ready_launchpad(store), load_settings()
    pool = settings.systems_per_gpu_job if settings.gpu else 1
    keys = maker.batch_keys(systems)
    rows: dict[str, dict[str, Any]] = {}
    while new := _not_submitted(launchpad, keys):  # more than once only if another submission races this one
        for pooled in track(list(chunks(new, pool)), "submit"):
            added = _add(launchpad, maker.make(*pooled))
            rows |= {row["batch"]: row for row in added if row["state"] == "submitted"}
    return [rows.get(name, {"batch": name, "state": "already submitted"}) for name in keys]


def _ready_launchpad(store: str | Path | None) -> LaunchPad:
    launchpad = open_launchpad()
    configured = load_settings().store
    if not is_mongo_uri(configured) or store not in (None, configured):
        raise KilnflowError("Workers write to the MongoDB store in kilnflow.yaml, and --submit can use no other.")
    open_store().close()
    prepare_launchpad(launchpad)
    return launchpad


def _not_submitted(launchpad: LaunchPad, keys: dict[str, str]) -> list[str]:
    present = set(launchpad.workflows.distinct(BATCH_KEYS, {BATCH_KEYS: {"$in": list(keys.values())}}))
    return [name for name, key in keys.items() if key not in present]


def _add(launchpad: LaunchPad, flow: Flow) -> Rows:
    """The workflow's own document is the commit. Until it is in, the jobs wait, unseen by any worker."""
    keys = {label: key for part in _flows_within(flow) for label, key in part.metadata.get("batch_keys", {}).items()}
    state = "already submitted"
    if len(_not_submitted(launchpad, keys)) == len(keys):
        workflow = to_workflow(flow, count(launchpad.get_new_fw_id(len(flow.job_uuids))))
        workflow.metadata |= {"batch_keys": list(keys.values())} if keys else {}
        launchpad.fireworks.insert_many([firework.to_db_dict() for firework in workflow.fws])
        workflow.fw_states |= dict.fromkeys(workflow.root_fw_ids, "READY")
        try:
            launchpad.workflows.insert_one(workflow.to_db_dict() | {"state": "READY"})
        except DuplicateKeyError:
            launchpad.fireworks.delete_many({"fw_id": {"$in": list(workflow.id_fw)}})
        else:
            launchpad.fireworks.update_many({"fw_id": {"$in": workflow.root_fw_ids}}, {"$set": {"state": "READY"}})
            state = "submitted"
    return [{"batch": label, "state": state} for label in keys or [flow.name]]


def _flows_within(flow: Flow) -> list[Flow]:
    return [flow, *(part for inner in flow.jobs if isinstance(inner, Flow) for part in _flows_within(inner))]
