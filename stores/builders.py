"""Builders that fill ``gamma_opt``, ``scores`` and ``materials`` from the stages' records.

Each built document carries a ``build_key``, a hash of all that it was built from, and is rebuilt
only when that changes. No clock is involved, so workers may race and their clocks may differ.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from maggma.core import Builder

from ..core.crystal import Crystal
from ..core.documents import Routes
from ..core.formula import parse_formula
from ..core.hashing import content_key
from ..core.iterables import chunks
from ..core.progress import track
from ..core.thermo.selectivity import Criteria, rank_routes
from .records import by_key, query_in
from .results import ResultStore
from .schema import SCHEMA_VERSION

RUNNERS_UP = 4
_ROUTE_FIELDS = ("reaction", "temperature", "reactants", "products", "dg_rxn", "c1", "c2")

Plan = dict[str, tuple[str, Any]]  # a target's key -> its build key, and what `process_item` needs


def build(store: ResultStore, criteria: Criteria, keys: Sequence[str] | None = None) -> dict[str, int]:
    """Bring the materials with these keys, or all, up to date. Returns the documents written per collection."""
    if keys is None:
        keys = [document["key"] for document in store["routes"].query(properties=["key"])]
    builders = [kind(store, criteria, keys) for kind in (GammaBuilder, ScoresBuilder, MaterialsBuilder)]
    for builder in builders:
        builder.run()
    return {builder.target: builder.written for builder in builders}


class IncrementalBuilder(Builder):
    """A material's key is that of its record in ``routes``, the end of its chain of stages."""

    target: str
    source_names: tuple[str, ...]

    def __init__(self, store: ResultStore, criteria: Criteria, keys: Sequence[str]) -> None:
        self.store, self.criteria, self.keys, self.written = store, criteria, keys, 0
        super().__init__([store[name] for name in self.source_names], store[self.target])

    @abstractmethod
    def plan(self, keys: list[str]) -> Plan:
        """What should be in the target for these materials."""

    def complete(self, items: list[Any]) -> list[Any]:
        """Fetch whatever is too large to be worth reading unless its document is stale."""
        return items

    def get_items(self) -> Iterator[tuple[str, str, Any]]:
        for keys in chunks(track(self.keys, self.target), self.chunk_size):
            plan = self.plan(keys)
            built = by_key(self.targets[0], list(plan), ["key", "build_key"])
            stale = [key for key in plan if built.get(key, {}).get("build_key") != plan[key][0]]
            for key, item in zip(stale, self.complete([plan[key][1] for key in stale]), strict=True):
                yield key, plan[key][0], item

    def process_item(self, item: tuple[str, str, Any]) -> dict[str, Any]:
        key, build_key, sources = item
        return {
            "key": key,
            **self.document(sources),
            "schema_version": SCHEMA_VERSION,
            "build_key": build_key,
        }

    @abstractmethod
    def document(self, sources: Any) -> dict[str, Any]: ...

    def update_targets(self, items: list[dict[str, Any]]) -> None:
        self.targets[0].update(items)
        self.written += len(items)

    def run(self, log_level: int = 0) -> None:
        """As maggma's, which would also take over the root logger and close the caller's stores."""
        for chunk in chunks(self.get_items(), self.chunk_size):
            self.update_targets([self.process_item(item) for item in chunk])


class GammaBuilder(IncrementalBuilder):
    target, source_names = "gamma_opt", ("routes",)

    def plan(self, keys: list[str]) -> Plan:
        build_key = content_key(asdict(self.criteria))
        return {key: (build_key, key) for key in keys}

    def complete(self, items: list[str]) -> list[dict]:
        records = by_key(self.store["routes"], items)
        return [records[key] for key in items]

    def document(self, sources: dict) -> dict[str, Any]:
        found = Routes.model_validate(sources["result"])
        best, *runners_up = rank_routes(found, self.criteria, best=1 + RUNNERS_UP) or [{}]
        return {
            "name": found.name,
            "formula": found.formula,
            "chemsys": found.formula and parse_formula(found.formula).chemsys,
            "gamma_opt": best.get("gamma"),
            **{field: best.get(field) for field in _ROUTE_FIELDS},
            "reason": found.reason,
            "routes": len(found.routes),
            "runners_up": runners_up,
            "lineage": sources["lineage"],
            "provenance": sources["provenance"] | {"criteria": asdict(self.criteria)},
        }


class ScoresBuilder(IncrementalBuilder):
    target, source_names = "scores", ("gamma_opt", "predictions")

    def plan(self, keys: list[str]) -> Plan:
        materials = defaultdict(list)
        for material in query_in(
            self.store["gamma_opt"], "key", keys, ["key", "name", "formula", "chemsys", "lineage"]
        ):
            materials[material["lineage"]["ground_states"]].append(material)
        predictions = query_in(self.store["predictions"], "lineage.ground_states", list(materials))
        return {  # where a model has had several sets of weights, the latest prediction stands
            f"{material['key']}-{prediction['result']['model']}": (prediction["key"], (material, prediction))
            for prediction in sorted(predictions, key=lambda prediction: prediction["created_at"])
            for material in materials[prediction["lineage"]["ground_states"]]
        }

    def document(self, sources: tuple[dict, dict]) -> dict[str, Any]:
        material, prediction = sources
        return {
            **{field: material[field] for field in ("name", "formula", "chemsys")},
            **prediction["result"],
            "material_key": material["key"],
            "provenance": prediction["provenance"]["predictions"],
        }


class MaterialsBuilder(IncrementalBuilder):
    target, source_names = "materials", ("gamma_opt", "scores", "stabilities", "ground_states")

    def plan(self, keys: list[str]) -> Plan:
        scores: dict[str, dict] = defaultdict(dict)
        for score in query_in(self.store["scores"], "material_key", keys, ["material_key", "model", "score"]):
            scores[score["material_key"]][f"score_{score['model']}"] = score["score"]
        return {
            key: (content_key(gamma["build_key"], scores[key]), (gamma, scores[key]))
            for key, gamma in by_key(self.store["gamma_opt"], keys).items()
        }

    def complete(self, items: list[tuple[dict, dict]]) -> list[tuple[dict, ...]]:
        def results(collection: str) -> list[dict]:
            keys = [gamma["lineage"][collection] for gamma, _ in items]
            records = by_key(self.store[collection], keys, ["key", "result"])
            return [records[key]["result"] for key in keys]

        return [
            (*item, *more) for item, *more in zip(items, results("stabilities"), results("ground_states"), strict=True)
        ]

    def document(self, sources: tuple[dict, ...]) -> dict[str, Any]:
        gamma, scores, stability, state = sources
        disagreement = stability["second_opinion_difference"]
        e_hull, structure = stability["energy_above_hull"], state["structure"]
        return {
            **{field: gamma[field] for field in ("name", "formula", "chemsys")},
            "verdict": None if e_hull is None else self.criteria.verdict(e_hull, gamma["gamma_opt"], disagreement),
            "energy_above_hull": e_hull,
            **{field: gamma[field] for field in ("gamma_opt", "reaction", "temperature")},
            **dict(sorted(scores.items())),
            **stability,
            "reason": gamma["reason"],
            **{field: value for field, value in state.items() if field not in (*stability, "given_scores")},
            "nsites": structure and len(structure["numbers"]),
            "structure": structure and Crystal(**structure).as_structure_dict(),
            "provenance": gamma["provenance"],
        }
