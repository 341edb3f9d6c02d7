"""The builder of ``assessment``. It reads every material, so it runs on request and not in each system's flow."""

from collections.abc import Iterator, Sequence
from typing import Any

from maggma.core import Builder

from ..core.hashing import content_key
from ..core.report.assessment import assess, weights_used
from ..core.report.campaign import Campaign
from .records import query_in
from .results import ResultStore
from .schema import SCHEMA_VERSION

Rows = list[dict[str, Any]]

_BULKY_FIELDS = ("_id", "structure", "decomposition")


def light_materials(store: ResultStore, query: dict[str, Any] | None = None) -> Rows:
    """The materials that match a MongoDB query, without the fields that would fill the memory."""
    return [
        {field: value for field, value in material.items() if field not in _BULKY_FIELDS}
        for material in store["materials"].query(query)
    ]


def assess_materials(store: ResultStore, materials: Sequence[dict[str, Any]]) -> Rows:
    """The assessment of these materials, which does not depend on their order. Nothing is written."""
    materials = sorted(materials, key=lambda material: material["key"])
    keys = [material["key"] for material in materials if material["energy_above_hull"] is not None]
    scores = query_in(store["scores"], "material_key", keys, ["model", "score", "provenance"])
    return assess(Campaign.from_materials(materials)) + weights_used(scores)


class AssessmentBuilder(Builder):
    """Its one item is all the materials, which may be passed in if they have been read already."""

    def __init__(self, store: ResultStore, materials: Rows | None = None) -> None:
        self.store, self.written = store, 0
        self.materials = light_materials(store) if materials is None else materials
        self.build_key = content_key(sorted((material["key"], material["build_key"]) for material in self.materials))
        super().__init__([store["materials"], store["scores"]], store["assessment"])

    def get_items(self) -> Iterator[Rows]:
        built = self.documents()
        if not built or len(built) != built[0]["documents"]:
            yield self.materials

    def process_item(self, item: Rows) -> Rows:
        rows = assess_materials(self.store, item)
        stamp = {"schema_version": SCHEMA_VERSION, "build_key": self.build_key, "documents": len(rows)}
        return [{"key": f"{position:04}", **row, **stamp} for position, row in enumerate(rows)]

    def update_targets(self, items: list[Rows]) -> None:
        for documents in items:
            self.targets[0].update(documents)
            self.written += len(documents)
        self.targets[0].remove_docs({"build_key": {"$ne": self.build_key}})

    def run(self, log_level: int = 0) -> None:
        """As maggma's, which would also take over the root logger and close the caller's stores."""
        if items := [self.process_item(item) for item in self.get_items()]:
            self.update_targets(items)

    def documents(self) -> Rows:
        """Those that are up to date."""
        return list(self.targets[0].query({"build_key": self.build_key}, {"_id": 0}, sort={"key": 1}))


def build_assessment(store: ResultStore) -> int:
    """Bring ``assessment`` up to date. Returns the number of documents written."""
    builder = AssessmentBuilder(store)
    builder.run()
    return builder.written
