"""What the report recomputes from the reference: phase diagrams and interface hulls. Energies are in eV/atom."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from ..documents import Stability
from ..errors import KilnflowError
from ..formula import parse_formula
from ..reference import Reference, load_reference
from ..thermo.conditions import Conditions
from ..thermo.explain import Explanation, explain, explain_route
from ..thermo.hull import count_matrix, hull_of
from ..thermo.routes import known_target, network_for
from .campaign import Rows

PAPER_EXAMPLES = [("LaNb3O9", ["La2O3", "Nb2O5"], 1273), ("LaGaO3", ["Ga2O3", "La2O3"], 723)]  # its Figure 1b


class References:
    """The references that results were made with. ``copy`` stands in for any that has the same content."""

    def __init__(self, copy: Reference | None = None) -> None:
        self._by_digest: dict[str, Reference | None] = {copy.digest: copy} if copy else {}
        self.problems: list[str] = []

    def of(self, document: dict[str, Any]) -> Reference | None:
        """None if it cannot be had; `problems` then says why."""
        source, digest = (document["provenance"]["reference"][field] for field in ("source", "digest"))
        if digest not in self._by_digest:
            try:
                self._by_digest[digest] = reference = load_reference(source)
                if reference.digest != digest:
                    raise KilnflowError(f'Reference "{source}" has changed since these results were made.')
            except KilnflowError as error:
                self._by_digest[digest] = None
                self.problems.append(
                    f"Phase diagrams and interface hulls are left out. {error} --reference can name a copy."
                )
        return self._by_digest[digest]


def phase_diagram(reference: Reference, elements: Sequence[str]) -> dict[str, Any]:
    """The stable known phases of a binary or ternary system with their energies, and the tie lines between them."""
    phases = hull_of(reference, tuple(elements)).phases
    counts = count_matrix([phase.formula for phase in phases], elements)
    energies = [phase.formation_energy_per_atom for phase in phases]
    points = np.column_stack([counts[:, 1:] / counts.sum(axis=1, keepdims=True), energies])
    lid = [*np.full(len(elements) - 1, 1 / len(elements)), 1.0]  # closes the hull above, even with no compound
    hull = ConvexHull(np.vstack([points, lid]))
    facets = hull.simplices[hull.equations[:, -2] < -1e-9].tolist()
    stable = sorted({index for facet in facets for index in facet})
    return {
        "phases": [[str(phases[index].formula), round(energies[index], 4)] for index in stable],
        "ties": sorted({(stable.index(a), stable.index(b)) for facet in facets for a in facet for b in facet if a < b}),
    }


def best_interface(material: dict[str, Any], route: dict[str, Any], reference: Reference) -> Explanation:
    """For a document of ``materials`` and its own of ``gamma_opt``."""
    stored = material["provenance"]["routes"]["conditions"]
    conditions = Conditions(**{field.name: stored[field.name] for field in fields(Conditions) if field.name in stored})
    known = ("name", "formula", "formation_energy_per_atom", "volume_per_atom")
    target = Stability(**{field: material[field] for field in known})
    return explain_route(target, reference, conditions, route["reactants"], route["products"], route["temperature"])


def example_interfaces(recipes: Rows, references: References) -> list[Explanation]:
    """The two recipes of the paper's Figure 1b or, without them, the least and the most selective."""
    if not recipes or (reference := references.of(recipes[0])) is None:
        return []
    by_conditions = [(r["target"], sorted(r["reactants"]), r["temperature"]) for r in recipes]
    if all(example in by_conditions for example in PAPER_EXAMPLES):
        chosen = [recipes[by_conditions.index(example)] for example in PAPER_EXAMPLES]
    else:
        chosen = [extreme(recipes, key=lambda recipe: recipe["gamma_obs"]) for extreme in (max, min)][: len(recipes)]
    return [_recipe_interface(recipe, reference) for recipe in chosen]


def _recipe_interface(recipe: dict[str, Any], reference: Reference) -> Explanation:
    precursors = tuple(map(parse_formula, recipe["reactants"]))
    target, conditions = known_target(recipe["target"], reference), Conditions([recipe["temperature"]])
    network = network_for(target, reference, conditions, precursors)
    found = next(found for found in network.routes_on_interfaces() if found[0].reaction == recipe["reaction"])
    return explain(network, *found, 0)
