"""`export`, `build` and `copy`."""

from typing import Annotated

from typer import Argument, Option, Typer

from ...core.errors import KilnflowError
from . import options as o

app = Typer()

_BRIEF_COLUMNS = {
    "materials": o.MATERIAL_COLUMNS,
    "gamma_opt": ["name", "formula", "gamma_opt", "dg_rxn", "c1", "c2", "temperature", "reaction"],
    "scores": ["name", "formula", "model", "score"],
    "assessment": ["quantity", "model", "other_model", "votes", "value", "low", "high", "count", "total"],
    "calibration": ["target", "reaction", "temperature", "energy_above_hull", "gamma_obs", "gamma_opt"],
}


@app.command()
def export(
    collection: Annotated[str, Argument(help="materials, gamma_opt, scores, assessment, calibration or systems.")],
    query: Annotated[str, Option(help='A MongoDB query, such as \'{"verdict": "plausible"}\'.')] = "{}",
    store: o.Store = None,
    output: o.Output = o.Format.table,
) -> None:
    """Print a collection."""
    from ..stored import export

    o.show(export(collection, o.chosen_query(query), store), output, _BRIEF_COLUMNS.get(collection))


@app.command()
def build(
    weights: o.Weights = None,
    max_energy_above_hull: Annotated[float, Option(help="A plausible material's bound, in eV/atom.")] = 0.1,
    max_gamma: Annotated[float, Option(help="Likewise for Γ_opt.")] = 0.1,
    max_disagreement: Annotated[float, Option(help="Likewise for the second opinion's difference.")] = 0.1,
    calibrated: Annotated[bool, Option("--calibrated", help="Use the last calibration's weights and bounds.")] = False,
    store: o.Store = None,
    output: o.Output = o.Format.table,
) -> None:
    """Rerun the builders, with other weights or bounds if you like. No chemistry is recomputed."""
    from ..stored import build

    criteria = o.chosen_criteria(
        weights, max_energy_above_hull=max_energy_above_hull, max_gamma=max_gamma, max_disagreement=max_disagreement
    )
    if calibrated and criteria != o.chosen_criteria(None):
        raise KilnflowError("Give --calibrated, or weights and bounds of your own, not both.")
    o.show(build(criteria, store, calibrated), output)


@app.command()
def copy(
    source: Annotated[str, Argument(help="A SQLite file or a MongoDB URI.")],
    destination: Annotated[str, Argument(help="Likewise. What it holds already is kept.")],
    output: o.Output = o.Format.table,
) -> None:
    """Copy results from one store to another. It is safe to interrupt, and to run again."""
    from ..stored import copy

    o.show(copy(source, destination), output)
