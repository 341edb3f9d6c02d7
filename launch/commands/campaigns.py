"""`screen` and `assess`."""

import sys
from collections import Counter
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ...core.errors import PartialFailure
from . import options as o

app = Typer()

Seed = Annotated[int, Option(help="The same seed gives the same formulas and structures.")]
Generator = Annotated[str, Option(help="search, chemeleon, chemeleon-dng, or package.module:Class.")]
Effort = Annotated[float | None, Option(help="Trades time for depth of search, in proportion. [default: 1]")]
MaxAtoms = Annotated[int, Option(min=1, help="The largest cell to generate.")]


@app.command()
def screen(
    systems: Annotated[list[str] | None, Argument(metavar="SYSTEM...", help="Such as La-Nb-O.")] = None,
    systems_of: Annotated[
        str | None, Option(metavar="paper|text-mined|FILE", help="Add these recipes' ternary oxide systems.")
    ] = None,
    formulas: Annotated[int, Option(min=1, help="How many to draw in each system.")] = 50,
    rank: Annotated[
        str | None, Option(metavar="kiln|MODEL", help="Take the formulas that it scores best. [default: at random]")
    ] = None,
    max_coefficient: Annotated[int, Option(min=1, help="The largest amount of an element in a formula.")] = 8,
    max_atoms: MaxAtoms = 25,
    seed: Seed = 0,
    generator: Generator = "search",
    effort: Effort = None,
    models: o.Models = None,
    fmax: o.Fmax = 0.1,
    max_steps: o.MaxSteps = 500,
    temperatures: o.Temperatures = None,
    precursors: o.Precursors = None,
    exclude: o.Exclude = None,
    competitors: o.Competitors = "all",
    atmosphere: o.Atmosphere = None,
    by_products: o.ByProducts = None,
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """Find and rank new materials in chemical systems."""
    _run("screen", **locals())


@app.command()
def assess(
    inputs: o.Inputs,
    max_atoms: MaxAtoms = 25,
    seed: Seed = 0,
    generator: Generator = "search",
    effort: Effort = None,
    models: o.Models = None,
    fmax: o.Fmax = 0.1,
    max_steps: o.MaxSteps = 500,
    temperatures: o.Temperatures = None,
    precursors: o.Precursors = None,
    exclude: o.Exclude = None,
    competitors: o.Competitors = "all",
    atmosphere: o.Atmosphere = None,
    by_products: o.ByProducts = None,
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    store: o.Store = None,
    submit: o.Submit = False,
    output: o.Output = o.Format.table,
) -> None:
    """Rank your own structures, formulas or computed energies."""
    _run("assess", **locals())


def _run(command: str, /, output: o.Format, **given: Any) -> None:
    from .. import campaigns

    given["reference"] = o.chosen_reference(given["reference"], given.pop("bundled"))
    given["conditions"] = o.take_conditions(given)
    given["models"] = o.chosen_names(given["models"])
    brief = None if given["submit"] else o.MATERIAL_COLUMNS
    try:
        rows = getattr(campaigns, command)(**given)
    except PartialFailure as failure:
        o.show(failure.rows, output, brief)
        raise
    o.show(rows, output, brief)
    if given["submit"]:
        from ..cluster.configuration import launch_commands

        print(launch_commands(), file=sys.stderr)
        return
    searched: Counter[str] = Counter()
    for row in rows:
        searched.update({outcome.replace("_", "-"): n for outcome, n in (row.get("search") or {}).items()})
    _tally("Structures", searched)
    _tally("Materials", Counter(row["verdict"] or row["status"] for row in rows))


def _tally(label: str, counts: Counter[str]) -> None:
    """The table shows only the top rows, and those that failed come last."""
    if counts:
        print(f"{label}: {', '.join(f'{n} {outcome}' for outcome, n in counts.items())}.", file=sys.stderr)
