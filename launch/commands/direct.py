"""`relax` and `fetch`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from . import options as o

app = Typer()


@app.command()
def relax(
    inputs: o.Inputs,
    destination: Annotated[Path, Option("--output", "-o", metavar="OUT.extxyz", help="One frame per structure.")],
    fmax: o.Fmax = 0.1,
    max_steps: o.MaxSteps = 500,
    output: o.Output = o.Format.table,
) -> None:
    """Relax structures with CHGNet, cell included."""
    from ..direct import relax

    rows = relax(inputs, destination, fmax=fmax, max_steps=max_steps)
    o.show(rows, output, ["name", "formula", "status", "energy_per_atom", "steps"])
    for row in rows:
        if "steps" not in row:
            print(f"{row['name']} has no frame. {row['reason']}", file=sys.stderr)
    counts = Counter(row["status"] for row in rows)
    print(
        f"Wrote {destination}: {', '.join(f'{count} {status}' for status, count in counts.items())}.",
        file=sys.stderr,
    )


@app.command()
def fetch(
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    models: o.Models = None,
    refresh: Annotated[bool, Option("--refresh", help="With --reference mp: download today's data again.")] = False,
    output: o.Output = o.Format.table,
) -> None:
    """Download the reference and the models' weights ahead, for machines with no internet."""
    from ..direct import fetch

    o.show(fetch(o.chosen_reference(reference, bundled), o.chosen_names(models), refresh), output)
