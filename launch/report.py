"""`kilnflow report`."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.errors import KilnflowError
from ..core.files import atomic_path
from ..core.io.output import write_csv
from ..core.reference import load_reference
from ..core.report.campaign import Campaign
from ..core.report.chemistry import References, example_interfaces
from ..core.report.findings import Findings
from ..core.report.tables import Table, exported_tables, summary_tables
from ..stores import ResultStore, open_store
from ..stores.assessment import AssessmentBuilder, assess_materials, light_materials
from ..stores.calibration import latest_recipes
from ..stores.queries import ranked
from ..stores.records import by_key

if TYPE_CHECKING:
    from ..core.report.figures import Plate

Rows = list[dict[str, Any]]

FIGURE_TYPES = ("png", "pdf")

logger = logging.getLogger(__name__)


def report(
    output: str | Path = "report.html",
    *,
    store: str | Path | None = None,
    query: dict[str, Any] | None = None,
    export: str | Path | None = None,
    figure_format: str = "png",
    reference: str | Path | None = None,
) -> Rows:
    """Write the HTML report, and the figures and tables into the folder ``export``. Returns a row per file.

    ``query`` chooses among the materials. ``reference`` is a copy of one that is no longer where it was.
    """
    files = ReportFiles(Path(output), None if export is None else Path(export), figure_format)
    with open_store(store, create=False) as results:
        content = ReportContent(results, query, References(load_reference(reference) if reference else None))
        return files.write(content)


class ReportContent:
    """What a report shows of a store. Without a ``query`` this brings ``assessment`` up to date."""

    def __init__(self, store: ResultStore, query: dict[str, Any] | None, references: References) -> None:
        self.store, self.references = store, references
        self.materials, recipes = ranked(light_materials(store, query)), latest_recipes(store)
        if query and not self.materials:
            raise KilnflowError("No material matches the query.")
        if not (self.materials or recipes):
            raise KilnflowError("The store is empty. Run `kilnflow screen`, `assess` or `calibrate` first.")
        if query and len(self.materials) < store["materials"].count():
            assessment = assess_materials(store, self.materials)
        else:
            builder = AssessmentBuilder(store, self.materials)
            builder.run()
            assessment = builder.documents()
        examples = example_interfaces(recipes, references)
        self.findings = Findings(Campaign.from_materials(self.materials), assessment, recipes, examples)

    def load(self, keys: list[str]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        materials, routes = by_key(self.store["materials"], keys), by_key(self.store["gamma_opt"], keys)
        return [(materials[key], routes[key]) for key in keys]


class ReportFiles:
    """Where a report goes. Bad names are refused before any work."""

    def __init__(self, page: Path, folder: Path | None, figure_format: str) -> None:
        self.page, self.folder, self.figure_format = page, folder, figure_format.lower()
        self.written: Rows = []
        if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
            raise KilnflowError(f"{page}: the report is one HTML file, so its name must end in .html.")
        if folder and folder.exists() and not folder.is_dir():
            raise KilnflowError(f"{folder} is a file, but the figures and tables need a folder.")
        if self.figure_format not in FIGURE_TYPES:
            raise KilnflowError(f'Figures are exported as {" or ".join(FIGURE_TYPES)}, not "{figure_format}".')

    def write(self, content: ReportContent, published: Findings | None = None, first: Sequence[Table] = ()) -> Rows:
        """``published`` is drawn beside each figure, and the ``first`` tables lead the assessment's."""
        from ..core.report.figures import draw_figures
        from ..core.report.html import caveats, render_report

        findings = content.findings
        tables = [*first, *summary_tables(findings)]
        beside = {p.number: self._figure(p, "_published") for p in (draw_figures(published) if published else [])}
        figures = [(plate, self._figure(plate), beside.get(plate.number)) for plate in draw_figures(findings)]
        page = render_report(content.materials, content.load, content.references, findings, tables, figures)
        self._save(self.page, page.encode())
        if self.folder:
            for name, rows in (exported_tables(findings) | {table.name: table.rows for table in first}).items():
                if rows:
                    text = io.StringIO()
                    write_csv(rows, list(rows[0]), text)
                    self._save(self.folder / f"{name}.csv", text.getvalue().encode())
        for note in caveats(content.materials) + content.references.problems:
            logger.warning(note)
        return self.written

    def _figure(self, plate: "Plate", suffix: str = "") -> bytes | None:
        """Export a figure if that was asked for, and return it as the page shows it."""
        if plate.figure is None:
            return None
        image = plate.render("png")
        if self.folder:
            path = self.folder / f"figure_{plate.number.lower()}{suffix}.{self.figure_format}"
            self._save(path, image if self.figure_format == "png" else plate.render(self.figure_format))
        return image

    def _save(self, path: Path, content: bytes) -> None:
        with atomic_path(path) as partial:
            partial.write_bytes(content)
        self.written.append({"file": str(path), "bytes": len(content)})
