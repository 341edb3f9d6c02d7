"""The files that the main paper (Schlesinger et al.) published with its results."""

import csv
import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ..calibration.recipes import PAPER_RECIPES
from ..crystal import Crystal
from ..documents import Candidate
from ..formula import parse_formula
from ..io.inputs import read_candidates
from ..progress import track
from ..reference.sources import PAPER_SNAPSHOT
from ..thermo.selectivity import Criteria
from .assessment import assess
from .campaign import PUBLISHED_MODELS, Campaign
from .findings import Findings

RESULTS = replace(
    PAPER_SNAPSHOT,
    path="synth_assess/data/results_data/gen_mat_pred_gamma.json",
    git_blob="14a6d1f62481662026aaedd4eb48928530c8af4f",
)
STRUCTURES = replace(
    PAPER_SNAPSHOT, path="synth_assess/data/data/cifs_relaxed.zip", git_blob="c8e0dbb69d1f9855f0ce1130620bbd01dda75bd0"
)


def published_materials() -> dict[str, dict[str, Any]]:
    """The paper's values for each of its materials, by formula in our spelling."""
    return {str(parse_formula(text)): values for text, values in json.loads(RESULTS.fetch().read_text()).items()}


def published_structures(formulas: Collection[str]) -> dict[str, Crystal]:
    """The paper's relaxed structures of these formulas. Its archive has one for each formula that it generated."""
    candidates = track(read_candidates(STRUCTURES.fetch()), "structures")
    return {c.formula: c.starts[0] for c in candidates if c.formula and c.formula in formulas and c.starts}


def published_findings() -> Findings:
    """Our assessment of the paper's own values."""
    materials, criteria = published_materials(), Criteria()
    hull, gamma = (np.array([m[field] for m in materials.values()], float) for field in ("hull_energy", "gamma"))
    campaign = Campaign(
        list(materials),
        np.array([parse_formula(formula).chemsys for formula in materials]),
        hull,
        gamma,
        (hull < criteria.max_energy_above_hull) & (gamma < criteria.max_gamma),
        {
            model: np.array([material["predictions"][title] for material in materials.values()], float)
            for model, title in PUBLISHED_MODELS.items()
        },
        criteria,
    )
    with PAPER_RECIPES.fetch().open(newline="") as stream:
        recipes = [
            {"energy_above_hull": float(row["hull_energy"])} | {f: float(row[f]) for f in ("gamma_obs", "gamma_opt")}
            for row in csv.DictReader(stream)
        ]
    return Findings(campaign, assess(campaign), recipes)


def as_candidate(formula: str, values: dict[str, Any], structure: Crystal | None, copied: Collection[str]) -> Candidate:
    """One of `published_materials` with its energy and volume, and with the scores of the ``copied`` models."""
    return Candidate(
        name=formula,
        formula=formula,
        formation_energy_per_atom=values["formation_energy_per_atom"],
        volume_per_atom=values["volume"] / values["nsites"],
        structures=[structure] if structure else [],
        given_scores={model: values["predictions"][PUBLISHED_MODELS[model]] for model in copied},
    )
