"""`kilnflow reproduce`: the main paper's tables and figures, rebuilt from its published candidates."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.crystal import Crystal
from ..core.documents import Relaxation
from ..core.errors import KilnflowError
from ..core.predictors import default_models, load_predictors
from ..core.predictors.predictor import estimates_verdict
from ..core.reference.table import ENERGY_SCALE
from ..core.report import paper
from ..core.report.campaign import PUBLISHED_MODELS
from ..core.report.chemistry import References
from ..core.report.comparison import compare
from ..core.report.findings import PUBLISHED_SCORES
from ..core.report.tables import Table
from ..core.settings import load_settings
from ..flows import AssessmentMaker
from ..makers import ScoreMaker
from ..makers.relax import BaseRelaxMaker
from ..stores import open_store
from . import local
from .calibration import calibrate
from .report import ReportContent, ReportFiles

logger = logging.getLogger(__name__)


@dataclass
class AlreadyRelaxedMaker(BaseRelaxMaker):
    """Takes the place of the relaxation stage for structures that come with their energies."""

    def scale(self) -> str:
        return ENERGY_SCALE

    def device(self) -> str:
        return "cpu"

    def relax(self, crystals: Iterable[Crystal]) -> Iterator[Relaxation]:
        return (Relaxation(structure=crystal, status="converged") for crystal in crystals)


def reproduce(
    folder: str | Path = "reproduction",
    *,
    reference: str | Path | None = None,
    models: Sequence[str] | None = None,
    store: str | Path | None = None,
    figure_format: str = "png",
) -> list[dict[str, Any]]:
    """Write the report, the figures and the tables into ``folder``. Returns the numbers beside the published ones.

    A published model that is not among ``models``, or that lacks the paper's structures, keeps its published scores.
    """
    folder, source = Path(folder), str(reference or load_settings().reference)
    files = ReportFiles(folder / "report.html", folder, figure_format)
    defaults = [model for model in default_models(source) if not estimates_verdict(model)]
    scoring = ScoreMaker(models=list(defaults if models is None else models), given_source=PUBLISHED_SCORES)
    maker = AssessmentMaker(reference=source, relax=AlreadyRelaxedMaker(), score=scoring)
    maker.prepare()
    materials = paper.published_materials()
    try:
        structures = paper.published_structures(materials)
    except KilnflowError as error:
        logger.warning("The paper's structures are not to be had, so structure models keep its scores. %s", error)
        structures = {}

    needs_structure = {predictor.name: predictor.needs_structure for predictor in load_predictors(scoring.models)}

    def copied(has_structure: bool) -> list[str]:
        runnable = [model for model, needs in needs_structure.items() if has_structure or not needs]
        return [model for model in PUBLISHED_MODELS if model not in runnable]

    candidates = [
        paper.as_candidate(formula, values, structures.get(formula), copied(formula in structures))
        for formula, values in materials.items()
    ]
    not_run = {
        model: "the paper's structures are missing" if model in needs_structure else "--models does not name it"
        for model in copied(bool(structures))
    }

    folder.mkdir(parents=True, exist_ok=True)
    store = store or folder / "paper.db"
    calibrate(reference=source, store=store)
    with open_store(store) as results:
        keys = [key for flow in maker.make_batches(candidates) for key in local.run_flow(flow, results)]
        content, published = ReportContent(results, {"key": {"$in": keys}}, References()), paper.published_findings()
        rows = compare(published, content.findings, source, not_run)
        caption = "The published column is counted from the values that the paper gives for each material and recipe."
        files.write(content, published, [Table("comparison", "Beside the paper", caption, rows)])
    return rows
