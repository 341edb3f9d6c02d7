"""`kilnflow routes` and `kilnflow literature`: the ways to make one target. They need no flow and no store."""

import logging
from pathlib import Path
from typing import Any

from ..core.documents import Routes
from ..core.formula import Formula, parse_formula
from ..core.reference import load_reference
from ..core.settings import load_settings
from ..core.thermo.conditions import GASES, Conditions
from ..core.thermo.explain import explain
from ..core.thermo.plots import check_plot_path, save_route_plots
from ..core.thermo.routes import NO_ROUTE, known_target, network_for
from ..core.thermo.selectivity import Criteria, rank_routes
from ..core.typed_formula import parse_typed_formula

Rows = list[dict[str, Any]]

logger = logging.getLogger(__name__)


def routes(
    formula: str,
    *,
    reference: str | Path | None = None,
    conditions: Conditions | None = None,
    criteria: Criteria | None = None,
    formation_energy: float | None = None,
    volume: float | None = None,
    with_literature: bool = False,
    plot: str | Path | None = None,
    plotted_routes: int = 3,
) -> Rows:
    """Every route to a target at every temperature, best first, each with its strongest rival and likely impurities.

    A target that the reference lacks needs its ``formation_energy`` (eV/atom) and ``volume`` (Å³/atom).
    ``with_literature`` adds the DOIs of the papers that used each route's solids.
    """
    parse_typed_formula(formula)  # before any download
    if plot:
        check_plot_path(Path(plot))
    conditions, criteria = conditions or Conditions(), criteria or Criteria()
    known = load_reference(reference or load_settings().reference)
    network = network_for(known_target(formula, known, formation_energy, volume), known, conditions)
    _mention_idle_precursors(parse_typed_formula(formula), conditions)

    found, explanations = Routes(name=formula, temperatures=conditions.temperatures), {}
    for route, interface, row in network.routes_on_interfaces():
        found.routes.append(route)
        for t, temperature in enumerate(conditions.temperatures):
            explanations[route.reaction, temperature] = explain(network, route, interface, row, t)
    if not found.routes:
        logger.warning(NO_ROUTE)
        return []

    rows = rank_routes(found, criteria)
    reported = literature(formula) if with_literature else []
    for ranked in rows:
        explanation = explanations[ranked["reaction"], ranked["temperature"]]
        ranked |= {"competitor": explanation.competitor, "impurities": explanation.impurities}
        if with_literature:
            ranked["dois"] = sorted({r["doi"] for r in reported if r["precursors"] == _solids(ranked["reactants"])})
    if plot:
        best = [explanations[r["reaction"], r["temperature"]] for r in rank_routes(found, criteria, plotted_routes)]
        save_route_plots(Path(plot), best, conditions.temperatures, criteria)
    return rows


def literature(formula: str) -> Rows:
    """The syntheses of a composition in Kononova et al.'s text-mined dataset."""
    from ..core.calibration.text_mined import reports_of

    return [
        {
            "doi": report.doi,
            "reaction": report.reaction,
            "precursors": _solids(report.reactants),
            "temperature": report.temperature,
            "atmosphere": ", ".join(report.atmospheres) or None,
        }
        for report in reports_of(str(parse_typed_formula(formula)))
    ]


def _mention_idle_precursors(target: Formula, conditions: Conditions) -> None:
    """A nitrate of one of the target's metals looks as if it should appear in a route."""
    metals, reacting = set(target.elements) - {"C", "H", "O"}, conditions.reacting_elements(target.elements)
    shelf = {text: set(parse_formula(text).elements) for text in conditions.precursors or []}
    if idle := [
        text for text, elements in shelf.items() if elements & metals and elements - reacting - {"C", "H", "O"}
    ]:
        logger.warning("Not used, since only O2, CO2, H2O and --by-products may leave: %s.", ", ".join(idle))


def _solids(formulas: list[Any]) -> list[str]:
    return sorted({formula or "?" for formula in formulas} - set(map(str, GASES)))
