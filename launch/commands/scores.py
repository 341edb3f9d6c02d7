"""`score`."""

from typer import Typer

from . import options as o

app = Typer()


@app.command()
def score(inputs: o.Inputs, models: o.Models = "synthnn", output: o.Output = o.Format.table) -> None:
    """Score formulas or structures with synthesizability models."""
    from ..scoring import score

    o.show(score(inputs, o.chosen_models(models) or []), output)
