"""The thermodynamics of one recipe, and of every other route to its target."""

from pydantic import Field

from ..documents import Document, Route
from ..errors import KilnflowError
from ..formula import parse_formula
from ..reference import Reference
from ..thermo.conditions import GASES, Conditions
from ..thermo.gibbs import MAX_TEMPERATURE, MIN_TEMPERATURE, check_free_energy_data
from ..thermo.hull import energy_above_hull
from ..thermo.routes import known_target, network_for
from .recipes import Recipe


class EvaluatedRecipe(Document):
    recipe: Recipe
    dropped: str | None = Field(None, description="the filter that it failed")
    energy_above_hull: float | None = Field(None, description="eV/atom, of the target")
    observed: Route | None = None
    alternatives: list[Route] = Field([], description="at the same temperature, the observed route included")


def evaluate_recipe(recipe: Recipe, reference: Reference) -> EvaluatedRecipe:
    """Under the paper's protocol. A recipe's own precursors always count for it, whatever the shelf."""
    target, precursors = reference.get(parse_formula(recipe.target)), tuple(map(parse_formula, recipe.precursors))
    if target is None:
        return EvaluatedRecipe(recipe=recipe, dropped="the target is not in the reference")
    if not all(formula in GASES or reference.get(formula) for formula in precursors):
        return EvaluatedRecipe(recipe=recipe, dropped="a precursor is not in the reference")
    if not MIN_TEMPERATURE <= recipe.temperature <= MAX_TEMPERATURE:
        return EvaluatedRecipe(recipe=recipe, dropped=f"outside {MIN_TEMPERATURE} to {MAX_TEMPERATURE} K")
    try:
        for formula in (target.formula, *precursors):
            check_free_energy_data(formula)
        stability = known_target(recipe.target, reference)
    except KilnflowError:
        return EvaluatedRecipe(recipe=recipe, dropped="an element has no data")

    routes = network_for(stability, reference, Conditions([recipe.temperature]), precursors).routes()
    observed = next((route for route in routes if sorted(route.reactants) == recipe.precursors), None)
    if observed is None:
        return EvaluatedRecipe(recipe=recipe, dropped="no balance from two precursors")
    distance = energy_above_hull(reference, target)
    return EvaluatedRecipe(recipe=recipe, energy_above_hull=distance, observed=observed, alternatives=routes)
