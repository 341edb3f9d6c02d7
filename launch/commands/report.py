"""`report` and `reproduce`."""

import sys
from typing import Annotated

from typer import Option, Typer

from . import options as o

app = Typer()

FigureFormat = Annotated[str, Option(metavar="png|pdf", help="Of the exported figures.")]


@app.command()
def report(
    page: Annotated[str, Option("-o", "--output", metavar="FILE.html", help="The file to write.")] = "report.html",
    export: Annotated[str | None, Option(metavar="FOLDER", help="Also write each figure and table there.")] = None,
    figure_format: FigureFormat = "png",
    query: Annotated[str, Option(help='Only these materials, such as \'{"chemsys": "La-Nb-O"}\'.')] = "{}",
    reference: Annotated[str | None, Option(metavar="PATH", help="A copy of a reference that has moved.")] = None,
    bundled: o.Bundled = False,
    store: o.Store = None,
    output: o.Output = o.Format.table,
) -> None:
    """Write one HTML file, which works offline, with the shortlist, phase diagrams and the paper's assessment."""
    from ..report import report

    chosen, copy = o.chosen_query(query), o.chosen_reference(reference, bundled)
    o.show(report(page, store=store, query=chosen, export=export, figure_format=figure_format, reference=copy), output)


@app.command()
def reproduce(
    folder: Annotated[str, Option("-o", "--output", metavar="FOLDER", help="Where to write.")] = "reproduction",
    reference: o.Reference = None,
    bundled: o.Bundled = False,
    models: o.Models = None,
    figure_format: FigureFormat = "png",
    store: Annotated[str | None, Option(metavar="PATH|URI", help="[default: paper.db in the folder]")] = None,
    output: o.Output = o.Format.table,
) -> None:
    """Rebuild the paper's tables and figures from its published candidates, beside the published numbers."""
    from ..reproduction import reproduce

    source, chosen = o.chosen_reference(reference, bundled), o.chosen_names(models)
    o.show(reproduce(folder, reference=source, models=chosen, store=store, figure_format=figure_format), output)
    print(f"The report, the figures and the tables are in {folder}.", file=sys.stderr)
