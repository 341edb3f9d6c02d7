"""The report as one HTML file that needs no network.

Every material is a short row in one JSON list. Its details are in one of many compressed blocks, which the
page unpacks only when a material in it is opened.
"""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from ase.data import covalent_radii
from ase.data.colors import jmol_colors
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..formula import ATOMIC_NUMBERS
from ..iterables import chunks
from ..progress import track
from ..thermo.explain import Explanation
from .campaign import Rows, criteria_counts, models_of
from .chemistry import References, best_interface, phase_diagram
from .figures import Plate
from .findings import Findings
from .tables import Table

BLOCK = 250  # materials
ALWAYS_SHORTLISTED = 100  # the top ranks, which count even beyond the bound on E_hull

_ROW_FIELDS = ("name", "formula", "chemsys", "verdict", "energy_above_hull", "gamma_opt", "reaction", "temperature")
_DETAIL_FIELDS = (
    "reason",
    "space_group",
    "formation_energy_per_atom",
    "decomposition_energy",
    "second_opinion_difference",
)
_RECIPE_FIELDS = ("reaction", "temperature", "dg_rxn", "c1", "c2", "gamma")

# From materials' keys to each one's whole document and its document of ``gamma_opt``.
Loader = Callable[[list[str]], list[tuple[dict[str, Any], dict[str, Any]]]]


def render_report(
    materials: Rows,
    load: Loader,
    references: References,
    findings: Findings,
    tables: Sequence[Table],
    figures: Sequence[tuple[Plate, bytes | None, bytes | None]],
) -> str:
    """``materials`` are ranked. A figure comes with its PNG, and with the published one to show beside it."""
    models = models_of(materials)
    order = sorted(range(len(materials)), key=lambda rank: materials[rank]["chemsys"] or "")
    blocks = list(chunks(order, BLOCK))
    block_of = {rank: number for number, block in enumerate(blocks) for rank in block}
    columns = [*_ROW_FIELDS, *(f"score_{model}" for model in models)]
    elements = {element for material in materials for element in (material["chemsys"] or "").split("-") if element}
    data = {
        "columns": [*columns, "block"],
        "rows": [[*(_rounded(m.get(c)) for c in columns), block_of[rank]] for rank, m in enumerate(materials)],
        "models": [[model, findings.title(model)] for model in models],
        "systems": _phase_diagrams(materials, references),
        "elements": {element: _appearance(element) for element in elements},
    }
    packed = [_packed(dict(_details(block, materials, load, references))) for block in track(blocks, "report")]

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "page"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "sort_keys": True}
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("report.html").render(
        data=data,
        blocks=packed,
        verdicts=Counter(material["verdict"] for material in materials),
        criteria=findings.campaign.criteria,
        references=sorted({tuple(m["provenance"]["reference"][f] for f in ("source", "digest")) for m in materials}),
        notes=caveats(materials) + references.problems,
        tables=tables,
        figures=figures,
        version=version("kilnflow"),
    )


def caveats(materials: Rows) -> list[str]:
    """What makes a store's materials unfit to be compared with one another."""
    notes = []
    if len(criteria_counts(materials)) > 1:
        notes.append("The verdicts were made under several sets of weights or bounds. `kilnflow build` applies one.")
    protocols = {(m["provenance"]["reference"]["digest"], str(m["provenance"]["routes"])) for m in materials}
    if len(protocols) > 1:
        notes.append("The materials come from runs with different references or conditions. --query can choose one.")
    return notes


def _phase_diagrams(materials: Rows, references: References) -> dict[str, dict[str, Any] | None]:
    """By system; None for one that cannot be drawn. The reference is that of its best material."""
    diagrams: dict[str, dict[str, Any] | None] = {}
    for material in materials:
        if material["verdict"] and material["chemsys"] not in diagrams:
            elements = material["chemsys"].split("-")
            reference = references.of(material) if len(elements) in (2, 3) else None
            diagrams[material["chemsys"]] = None if reference is None else phase_diagram(reference, elements)
    return diagrams


def _details(ranks: list[int], materials: Rows, load: Loader, references: References) -> Iterator[tuple[int, dict]]:
    for rank, (material, best) in zip(ranks, load([materials[rank]["key"] for rank in ranks]), strict=True):
        details = {field: _rounded(material.get(field)) for field in _DETAIL_FIELDS}
        details["decomposition"] = [
            [product["formula"], product["material_id"], _rounded(product["atom_fraction"])]
            for product in material["decomposition"]
        ]
        routes = [] if best["gamma_opt"] is None else [best | {"gamma": best["gamma_opt"]}, *best["runners_up"]]
        details["recipes"] = [[_rounded(route[field]) for field in _RECIPE_FIELDS] for route in routes]
        if structure := material["structure"]:
            details["lattice"] = np.round(structure["lattice"]["matrix"], 6).tolist()
            details["symbols"] = [site["species"][0]["element"] for site in structure["sites"]]
            details["sites"] = np.round([site["abc"] for site in structure["sites"]], 6).tolist()
        shortlisted = material["verdict"] != "unstable" or rank < ALWAYS_SHORTLISTED
        if routes and shortlisted and (reference := references.of(material)) is not None:
            details["interface"] = _interface(best_interface(material, best, reference))
        yield rank, details


def _interface(explanation: Explanation) -> dict[str, Any]:
    """Mixing ratios in thousandths and energies in meV/atom. Reactions far uphill are left out."""
    here, points = explanation.point, explanation.points
    shown = np.rint(1000 * points[points[:, 1] <= max(0.0, here.energy) + 0.05]).astype(int)
    return {
        "route": [round(1000 * here.x), round(1000 * here.energy, 1)],
        "points": shown.tolist(),
        "hull": [[round(1000 * p.x), round(1000 * p.energy, 1), " + ".join(p.solids)] for p in explanation.hull],
        "competitor": explanation.competitor,
        "impurities": explanation.impurities,
    }


def _appearance(element: str) -> tuple[str, float]:
    """A colour, and a radius in Å."""
    number = min(ATOMIC_NUMBERS[element], len(jmol_colors) - 1)
    return "#" + bytes((255 * jmol_colors[number]).astype(np.uint8)).hex(), float(covalent_radii[number])


def _rounded(value: Any) -> Any:
    return round(value, 5) if isinstance(value, float) else value


def _packed(content: Any) -> bytes:
    return gzip.compress(json.dumps(content, separators=(",", ":")).encode(), compresslevel=4, mtime=0)
