"""Running flows in this process. Jobs run one after another, and each uses all cores."""

import warnings
from collections.abc import Iterable
from typing import Any

from jobflow import Flow, run_locally

from ..stores import ResultStore
from ..stores.queries import materials_by_key


def run(flows: Flow | Iterable[Flow], store: ResultStore) -> list[dict[str, Any]]:
    """Run screening or assessment flows, skipping finished work, and return their materials, ranked."""
    return materials_by_key(
        store,
        [key for flow in ([flows] if isinstance(flows, Flow) else flows) for key in run_flow(flow, store)],
    )


def run_flow(flow: Flow, store: ResultStore) -> list[str]:
    """Run one flow whose output maps labels to lists of keys, and return all the keys. A failed job raises."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=FutureWarning, module="jobflow")
        responses = run_locally(flow, log=False, store=store, raise_immediately=True)
    return [key for reference in flow.output.values() for key in responses[reference.uuid][1].output]
