"""The assessment as tables for people, and the layouts of the paper's Tables S1 and S2."""

import math
from typing import Any, NamedTuple

from ..formula import parse_formula
from .assessment import Row, select
from .campaign import PUBLISHED_MODELS, Campaign, Rows
from .findings import Findings

_METRICS = {
    "roc_auc": "ROC AUC",
    "spearman_energy_above_hull": "Spearman with E_hull",
    "spearman_gamma_opt": "Spearman with Γ_opt",
    "over_prediction_rate": "Over-prediction rate",
}
_PAIR_METRICS = {"pair_pearson": "Pearson", "pair_spearman": "Spearman", "pair_same_label": "Same label"}
_STATISTIC_FIELDS = (
    "quantity",
    "model",
    "other_model",
    "votes",
    "value",
    "low",
    "high",
    "count",
    "total",
    "weights",
    "bags",
)
_S1_COLUMNS = {
    "hull_energy": "energy_above_hull",
    "rxn": "reaction",
    "dG_rxn": "dg_rxn",
    **{field: field for field in ("temperature", "c1", "c2", "gamma_obs", "gamma_opt")},
}


class Table(NamedTuple):
    name: str
    title: str
    caption: str
    rows: list[dict[str, Any]]


def summary_tables(findings: Findings) -> list[Table]:
    """Those that have any rows."""
    tables = [make(findings) for make in (_table_2, _metrics, _agreement, _correlations, _weights)]
    return [table for table in tables if table.rows]


def table_2_rows(findings: Findings) -> list[tuple[str, Row]]:
    """Each line's label, and its row of the assessment."""
    rows, criteria = findings.assessment, findings.campaign.criteria
    hull = f"E_hull < {1000 * criteria.max_energy_above_hull:.3g} meV/atom"
    (total,), (stable,), (both,), (plausible,) = (
        select(rows, quantity) for quantity in ("materials", "within_hull_bound", "within_both_bounds", "plausible")
    )
    predicted = select(rows, "predicted_synthesizable")
    return [
        ("Materials considered", total),
        *((f"Predicted synthesizable: {findings.title(row['model'])}", row) for row in predicted),
        (hull, stable),
        (f"{hull} and Γ_opt < {1000 * criteria.max_gamma:.3g} meV/atom", both),
        *([("With the verdict plausible", plausible)] if plausible["count"] != both["count"] else []),
    ]


def _table_2(findings: Findings) -> Table:
    rows = [
        {"Quantity": label, "Materials": row["count"], "Of": row["total"], "Share": _shown(row["value"], ".0%")}
        for label, row in table_2_rows(findings)
    ]
    return Table("table_2", "Table 2", "A model predicts a material synthesizable when it scores above 0.5.", rows)


def _metrics(findings: Findings) -> Table:
    def cell(quantity: str, model: str) -> str:
        (row,) = select(findings.assessment, quantity, model)
        interval = "" if row["low"] is None else f" [{row['low']:.2f}, {row['high']:.2f}]"
        return _shown(row["value"], ".2f") + interval

    caption = (
        "ROC AUC is against the verdict plausible. A model that follows thermodynamics has negative correlations; "
        "that with Γ_opt is within the bound on E_hull. The over-prediction rate is the share of the materials that "
        "are not plausible which score above 0.5. Brackets hold 95 % intervals from resampling chemical systems."
    )
    rows = [
        {"Model": findings.title(model)} | {heading: cell(quantity, model) for quantity, heading in _METRICS.items()}
        for model in findings.campaign.scores
    ]
    return Table("models", "Models against thermodynamics", caption, rows)


def _agreement(findings: Findings) -> Table:
    rows = [
        {
            "Models in favour": f"{row['votes']} of {len(row['models'])}",
            "Materials": row["count"],
            "Share": _shown(row["value"], ".0%"),
            "Mean E_hull (meV/atom)": _shown(row["mean_energy_above_hull"], ".0f", 1000),
        }
        for row in select(findings.assessment, "agreement")
    ]
    models = ", ".join(map(findings.title, findings.campaign.main_models))
    return Table("agreement", "Agreement", f"Among {models}, on the materials that all of them scored.", rows)


def _correlations(findings: Findings) -> Table:
    rows = [
        {"Model": findings.title(pair[0]["model"]), "Other model": findings.title(pair[0]["other_model"])}
        | {_PAIR_METRICS[row["quantity"]]: _shown(row["value"], ".2f") for row in pair}
        for pair in zip(*(select(findings.assessment, quantity) for quantity in _PAIR_METRICS), strict=True)
    ]
    return Table("correlations", "Pairwise correlations", "Of the scores, on the materials that both scored.", rows)


def _weights(findings: Findings) -> Table:
    rows = [
        {"Model": row["model"], "Weights": row["weights"], "Bags": row["bags"], "Scores": row["count"]}
        for row in select(findings.assessment, "weights")
    ]
    return Table("weights", "Where the scores come from", "", rows)


def exported_tables(findings: Findings) -> dict[str, Rows]:
    """Rows of plain numbers for other programs, by the name of their file."""
    table_2 = [
        {"quantity": label, "materials": row["count"], "of": row["total"], "fraction": row["value"]}
        for label, row in table_2_rows(findings)
    ]
    statistics = [
        {field: row.get(field) for field in _STATISTIC_FIELDS} for row in findings.assessment if "energies" not in row
    ]
    supplement = {"table_s1": table_s1(findings.recipes), "table_s2": table_s2(findings.campaign)}
    return {"table_2": table_2, **supplement, "assessment": statistics}


def table_s1(recipes: Rows) -> list[dict[str, Any]]:
    """As the paper's ``tm_rxns.csv``, in eV/atom and K."""
    return [
        {"target": _alphabetical(recipe["target"])} | {column: recipe[field] for column, field in _S1_COLUMNS.items()}
        for recipe in recipes
    ]


def table_s2(campaign: Campaign) -> list[dict[str, Any]]:
    """As the paper's ``table_s2.csv``, in eV/atom, but not rounded: that moves materials across the bounds."""
    columns = {"hull_energy": campaign.energy_above_hull, "gamma": campaign.gamma_opt}
    columns |= {f"predictions/{PUBLISHED_MODELS.get(model, model)}": v for model, v in campaign.scores.items()}
    return [
        {"target": _alphabetical(formula)}
        | {column: None if math.isnan(value) else value for column, value in zip(columns, values, strict=True)}
        for formula, *values in zip(campaign.formulas, *(values.tolist() for values in columns.values()), strict=True)
    ]


def _alphabetical(text: str) -> str:
    """A formula as the paper's tables write it: Ag1O3P3."""
    formula = parse_formula(text)
    return "".join(f"{element}{count * formula.written_multiple}" for element, count in sorted(formula.amounts.items()))


def _shown(value: float | None, style: str, scale: float = 1) -> str:
    return "–" if value is None else format(scale * value, style)
