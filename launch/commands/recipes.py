"""`routes`, `literature` and `calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from . import options as o

app = Typer()

Target = Annotated[str, Argument(help="The target.")]


@app.command()
def routes(
    formula: Target,
    temperatures: o.Temperatures = None,
    precursors: o.Precursors = None,
    exclude: o.Exclude = None,
    competitors: o.Competitors = "all",
    atmosphere: o.Atmosphere = None,
    by_products: o.ByProducts = None,
    formation_energy: Annotated[float | None, Option(help="eV/atom, for a target that the reference lacks.")] = None,
    volume: Annotated[float | None, Option(help="Å³/atom, likewise.")] = None,
    weights: o.Weights = None,
    literature: Annotated[bool, Option("--literature", help="Add the DOIs of papers that used each route.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png|pdf|svg", help="Draw Γ against T, and interface hulls.")
    ] = None,
    plotted_routes: Annotated[int, Option(min=1, max=50, help="How many of the best routes to draw.")] = 3,
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    output: o.Output = o.Format.table,
) -> None:
    """Rank every solid-state route to one target, at every temperature."""
    conditions = o.take_conditions(dict(locals()))
    from ..recipes import routes

    rows = routes(
        formula,
        reference=o.chosen_reference(reference, bundled),
        conditions=conditions,
        criteria=o.chosen_criteria(weights),
        formation_energy=formation_energy,
        volume=volume,
        with_literature=literature,
        plot=plot,
        plotted_routes=plotted_routes,
    )
    if output == o.Format.table:
        rows = [
            row | {"impurities": " ".join(row["impurities"]), "papers": len(row.get("dois", [])) or None}
            for row in rows
        ]
    brief = ["temperature", "reaction", "dg_rxn", "c1", "c2", "gamma", "impurities"]
    o.show(rows, output, brief + ["papers"] * literature)


@app.command()
def literature(formula: Target, output: o.Output = o.Format.table) -> None:
    """List the published solid-state syntheses of a target, with their DOIs."""
    from ..recipes import literature

    o.show(literature(formula), output, ["doi", "temperature", "atmosphere", "reaction"])


@app.command()
def calibrate(
    recipes: o.Recipes = "paper",
    gamma_percentile: Annotated[float, Option(help="Of Γ_obs, for the bound on Γ_opt.")] = 92,
    hull_percentile: Annotated[float, Option(help="Of the targets' E_hull, for its bound.")] = 95,
    seed: Annotated[int, Option(min=0, help="Of the fit's starts and resamples.")] = 0,
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """Evaluate literature recipes, derive the bounds and refit the weights of Γ."""
    from ..calibration import calibrate

    fit = {"gamma_percentile": gamma_percentile, "hull_percentile": hull_percentile}
    source = o.chosen_reference(reference, bundled)
    o.show(calibrate(recipes, reference=source, store=store, submit=submit, seed=seed, **fit), output)
