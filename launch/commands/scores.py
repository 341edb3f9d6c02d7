"""`score`."""

import gc
import sys
from itertools import chain, islice

from typer import Typer

from ...core.io.output import write_csv, write_json
from . import options as o

app = Typer()


@app.command()
def score(
    inputs: o.Inputs,
    models: o.Models = None,
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    output: o.Output = o.Format.table,
) -> None:
    """Score formulas or structures: by default with synthnn, syncotrain and tsdnn; with --bundled, with kiln."""
    from ..scoring import DEFAULT_MODELS, stream_scores

    chosen = o.chosen_names(models)
    default = ["kiln"] if bundled else DEFAULT_MODELS
    rows = stream_scores(inputs, default if chosen is None else chosen, o.chosen_reference(reference, bundled))
    first = list(islice(rows, 1))  # bad options and missing weights are reported before anything is printed
    gc.freeze()  # the collector would walk every imported module again for each few thousand rows
    if output == o.Format.table or not first:
        o.show([*first, *rows], output, ["name", "formula"])
    elif output == o.Format.csv:
        write_csv(chain(first, rows), list(first[0]), sys.stdout)
    else:
        write_json(chain(first, rows), sys.stdout)
