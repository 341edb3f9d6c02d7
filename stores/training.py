"""The ``training`` collection: one document per step of a run, the last being ``final``."""

import time
from dataclasses import asdict
from typing import Any

from ..core.hashing import content_key
from ..core.training.run import Metrics, Recipe
from .results import ResultStore
from .schema import SCHEMA_VERSION


def save_metrics(store: ResultStore, recipe: Recipe, output: str, run_key: str, step: str, metrics: Metrics) -> None:
    about = {"key": content_key(run_key, step), "run_key": run_key, "model": recipe.name, "kind": recipe.kind}
    stamp = {"schema_version": SCHEMA_VERSION, "provenance": asdict(recipe), "created_at": time.time()}
    store["training"].update({**about, "folder": output, "step": step, **metrics, **stamp})


def run_metrics(store: ResultStore, run_key: str) -> list[dict[str, Any]]:
    """A run's documents in the order of writing."""
    return list(store["training"].query({"run_key": run_key}, {"_id": 0}, sort={"created_at": 1}))
