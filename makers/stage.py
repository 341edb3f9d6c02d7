"""What all stages share: a partition, the store, and skipping work that is already done."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal

from jobflow import CURRENT_JOB, Job, JobConfig, Maker, job
from monty.json import jsanitize

from ..core.documents import Document
from ..core.errors import KilnflowError
from ..core.progress import track
from ..stores import ResultStore, open_store
from ..stores.records import Record, by_key, save_records

Partition = Literal["cpu", "gpu"]


@dataclass
class StageMaker(Maker):
    name: str = "stage"

    @property
    def partition(self) -> Partition:
        return "cpu"

    def run_stage(
        self, collection: str, records: Sequence[Record], compute: Callable[[list[Any]], Iterable[Document]]
    ) -> list[str]:
        """Compute and save those ``records``, made by `Record.child`, that the store lacks. Returns all their keys."""
        store, keys = current_store(), [record.key for record in records]
        done = by_key(store[collection], keys, ["key"])
        if todo := list({record.key: record for record in records if record.key not in done}.values()):
            results = track(compute([record.result for record in todo]), CURRENT_JOB.job.name, len(todo))
            save_records(
                store,
                collection,
                (r._replace(result=result) for r, result in zip(todo, results, strict=True)),
            )
        return keys


def stage_job(method: Callable[..., Any]) -> Callable[..., Job]:
    """jobflow's ``job`` for a stage's ``make``. It also routes the job to the Maker's partition."""
    make_job = job(method)

    @wraps(method)
    def make(self: StageMaker, *args: Any, **kwargs: Any) -> Job:
        made = make_job(self, *args, **kwargs)
        made.config = JobConfig(
            expose_store=True, pass_manager_config=False, manager_config={"_category": self.partition}
        )
        return made

    make.original = method  # type: ignore[attr-defined]
    return make


def current_store() -> ResultStore:
    """The store of the running job. Under a plain ``run_locally(flow)`` it is the one in the settings."""
    if isinstance(CURRENT_JOB.store, ResultStore):
        return CURRENT_JOB.store
    store = open_store()
    if "fw_id" in CURRENT_JOB.job.metadata and not store.is_shared:
        raise KilnflowError("This worker has no persistent store. Send flows with kilnflow.launch.api.submit.")
    return store


def settings_of(maker: Maker) -> dict[str, Any]:
    """The fields that change a Maker's results, as plain JSON."""
    fields = _without_bookkeeping(jsanitize(maker.as_dict(), strict=True, enum_values=True))
    return {field: value for field, value in fields.items() if field != "name"}


def _without_bookkeeping(value: Any) -> Any:
    """Drop monty's package version, so that a release which changes no number keeps finished work."""
    if isinstance(value, dict):
        return {k.lstrip("@"): _without_bookkeeping(v) for k, v in value.items() if k not in ("@version", "@module")}
    return [_without_bookkeeping(item) for item in value] if isinstance(value, list) else value
