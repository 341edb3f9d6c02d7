"""Training `kiln` on the reference's phases and on labels from our own pipeline."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from ..errors import KilnflowError
from ..files import atomic_path
from ..formula import chemsys, parse_formula, parse_system
from ..generation.search import ChargeSearch
from ..hashing import content_key, seed_for
from ..progress import track
from ..reference import Phase, Reference, load_reference
from ..report.paper import published_materials
from ..report.statistics import roc_auc
from ..training.metrics import accepted_share, calibration_error
from ..training.run import Outcome, Recipe, Run
from .domain import known_ternary_systems
from .estimator import Estimator, imagine, probability
from .features import describe
from .fitting import fit_calibration, fit_estimator
from .model import WEIGHTS_FILE

LABELS_FILE = "labels.csv"
FOLDS = 5
MIN_LABELS = 20
KNOWN_SHARE = 0.08  # the weight in the calibration of all the experimental phases, beside all the new formulas


@dataclass
class KilnRecipe(Recipe):
    """No ternary of the ``held_out`` systems is an example; ``paper`` stands for the main paper's 88."""

    kind = "kiln"
    name: str = "kiln"
    reference: str = "bundled"
    held_out: list[str] = field(default_factory=lambda: ["paper"])
    full_labels: int = 500  # searched at the default effort, to which the probabilities refer
    quick_labels: int = 2700
    quick_effort: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("full_labels")
        ChargeSearch(effort=self.quick_effort)
        if self.full_labels + self.quick_labels < MIN_LABELS:
            raise KilnflowError(f"kiln needs at least {MIN_LABELS} labels.")
        self.reference = load_reference(self.reference).source

    def held_out_systems(self) -> list[str]:
        systems = {chemsys(parse_system(text)) for text in self.held_out if text != "paper"}
        return sorted(
            systems.union(parse_formula(f).chemsys for f in published_materials())
            if "paper" in self.held_out
            else systems
        )

    def data_digest(self) -> str:
        if not (reference := load_reference(self.reference)).flags_experimental:
            raise KilnflowError(f'Reference "{reference.source}" does not say which phases are experimental.')
        if set(known_ternary_systems(reference)) <= set(held_out := self.held_out_systems()):
            raise KilnflowError(f'Reference "{reference.source}" has no ternary oxide to learn from.')
        return content_key(reference.digest, held_out)

    def write_labels(self, run: Run, full: Iterable[dict[str, Any]], quick: Iterable[dict[str, Any]]) -> None:
        """From documents of ``materials``. An energy that the second opinion disputes is raised to that opinion."""
        with atomic_path(run.model / LABELS_FILE) as partial, partial.open("w", newline="") as stream:
            writer = csv.writer(stream, lineterminator="\n")
            writer.writerow(["formula", "search", "formation_energy_per_atom", "volume_per_atom", "verdict"])
            for search, materials in (("full", full), ("quick", quick)):
                for m in filter(lambda material: material["verdict"], materials):
                    doubt = m["second_opinion_difference"] or 0
                    energy = m["formation_energy_per_atom"] + doubt * (
                        doubt > m["provenance"]["criteria"]["max_disagreement"]
                    )
                    writer.writerow(
                        [m["formula"], search, round(energy, 4), round(m["volume_per_atom"], 2), m["verdict"]]
                    )

    def conclude(self, run: Run) -> Outcome:
        reference = load_reference(self.reference)
        phases, origins, positive = self._examples(run, reference)
        quick, from_reference, made = origins.T
        formulas = [phase.formula for phase in phases]
        features, mixtures = describe(formulas, reference)
        columns = np.hstack([features, origins], dtype=np.float32)
        energies = np.array([p.formation_energy_per_atom - m.energy for p, m in zip(phases, mixtures, strict=True)])
        volumes = np.array([phase.volume_per_atom for phase in phases])

        def fit(rows: np.ndarray | slice) -> Estimator:
            return fit_estimator(columns[rows], energies[rows], volumes[rows], self.seed)

        # The calibration, and every figure, rests on estimates from models that never saw the example's system.
        folds = np.array([seed_for(self.seed, formula.chemsys) % FOLDS for formula in formulas])
        heads = np.empty((len(formulas), 3))
        for fold in track(np.unique(folds), "folds"):
            inside = folds == fold
            heads[inside] = fit(~inside).heads(features[inside])
        judged = made | ~from_reference
        estimates = imagine([*compress(formulas, judged)], [*compress(mixtures, judged)], heads[judged], reference)
        known, labels = made[judged], positive[judged]
        weights = np.where(known, KNOWN_SHARE * (~known).sum() / max(known.sum(), 1), 1)
        calibration = fit_calibration(estimates, labels, weights, quick[judged])
        arrays: dict[str, Any] = fit(slice(None)).arrays | {"calibration": calibration}
        np.savez_compressed(run.model / WEIGHTS_FILE, **arrays)

        scores = probability(estimates, calibration, quick[judged])
        metrics = {
            "labels": int((~known).sum()),
            "known_phases": int(from_reference.sum()),
            "reference_systems": len(known_ternary_systems(reference)),
            "roc_auc": roc_auc(scores[~known], labels[~known])(weights[~known]),
            "calibration_error": calibration_error(scores[~known], labels[~known]),
            "median_energy_error": float(np.median(abs(estimates.energy - energies[judged])[~known])),
            "median_volume_error": float(np.median(abs(heads[:, 1] / volumes - 1)[~from_reference])),
            "known_accepted": accepted_share(scores[known]),
        }
        return Outcome(metrics, {element for formula in formulas for element in formula.elements})

    def _examples(self, run: Run, reference: Reference) -> tuple[list[Phase], np.ndarray, np.ndarray]:
        """The phases in order of system, their `ORIGINS`, and whether each is plausible or was made."""
        examples = []
        with (run.model / LABELS_FILE).open(newline="") as stream:
            for row in csv.DictReader(stream):
                numbers = float(row["formation_energy_per_atom"]), float(row["volume_per_atom"])
                origins = (row["search"] == "quick", False, False)
                examples.append(
                    (Phase(parse_formula(row["formula"]), *numbers), origins, row["verdict"] == "plausible")
                )
        for system in sorted(set(known_ternary_systems(reference)) - set(self.held_out_systems())):
            for phase in reference.phases_of(system):
                examples.append((phase, (False, True, bool(phase.experimental)), bool(phase.experimental)))
        phases, origins_of_each, positive = zip(*sorted(examples, key=lambda example: example[0].formula), strict=True)
        return list(phases), np.array(origins_of_each), np.array(positive)
