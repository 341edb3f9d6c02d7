"""The paper's Figures 1 to 6 and S1 to S3, for any campaign. Energies are drawn in meV/atom."""

import io
import math
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import LogFormatter, MaxNLocator

from ..thermo.plots import plot_interface
from ..thermo.selectivity import Criteria
from .assessment import select
from .campaign import THRESHOLD
from .findings import Findings
from .statistics import plotted_range, windows

DOTS_PER_INCH = 130
MIN_PER_WINDOW = 8  # a moving average of fewer is not drawn, unless no window is much fuller

_GREEN, _PALE_GREEN, _BLUE, _PALE_BLUE, _RED = "#1d6b45", "#a9d3b8", "#1f5fbf", "#8fc1ea", "#c9453c"
_DENSITY = LinearSegmentedColormap.from_list("density", ["#dcefe1", "#0b4429"])
_CALLOUT: dict[str, Any] = {"textcoords": "offset points", "size": 8, "arrowprops": {"arrowstyle": "-", "lw": 0.5}}
_LABELS = {
    "energy_above_hull": "E$_{hull}$ (meV/atom)",
    "gamma_opt": "Γ$_{opt}$ (meV/atom)",
    "gamma_obs": "Γ$_{obs}$ (meV/atom)",
}


class Plate(NamedTuple):
    number: str
    caption: str
    figure: Figure | None
    lacking: str = ""  # what the store would need, where there is no figure

    def render(self, file_type: str) -> bytes:
        assert self.figure is not None
        content = io.BytesIO()
        self.figure.savefig(content, format=file_type, dpi=DOTS_PER_INCH)
        return content.getvalue()


class _Lacking(Exception):
    """The findings do not have what a figure shows."""


def draw_figures(findings: Findings) -> Iterator[Plate]:
    for number, (draw, caption) in _FIGURES.items():
        figure = Figure(layout="constrained")
        try:
            draw(figure, findings)
        except _Lacking as lacking:
            yield Plate(number, caption, None, str(lacking))
        else:
            yield Plate(number, caption, figure)


def _figure_1(figure: Figure, findings: Findings) -> None:
    hull, observed = _recipe_columns(findings, "energy_above_hull", "gamma_obs")
    first, *others = _panels(figure, 1 + len(findings.examples), columns=3, height=4.2)
    _rolling_median(first, hull, observed, "gamma_obs")
    for axes, example in zip(others, findings.examples, strict=True):
        plot_interface(axes, example)
        route = example.route
        for index, recipe in enumerate(findings.recipes):
            if (recipe["reaction"], recipe["temperature"]) == (route.reaction, example.temperature):
                first.plot(hull[index], observed[index], "o", color=_RED, markeredgecolor="white")
                first.annotate(recipe["target"], (hull[index], observed[index]), (14, 22), **_CALLOUT)
                axes.set_title(
                    f"{axes.get_title()}: C1 {1000 * recipe['c1']:.0f}, C2 {1000 * recipe['c2']:.0f}", size=9
                )
                break


def _figure_2(figure: Figure, findings: Findings) -> None:
    optimal, observed = _recipe_columns(findings, "gamma_opt", "gamma_obs")
    parity, cumulative = _panels(figure, 2, height=3.8)
    span = _span(np.append(optimal, observed))
    cells = parity.hexbin(optimal, observed, gridsize=45, extent=(*span, *span), mincnt=1, cmap=_DENSITY, bins="log")
    figure.colorbar(cells, label="Recipes", format=LogFormatter())
    parity.axline((0, 0), slope=1, color="0.3", linewidth=0.8, linestyle="--")
    parity.set(xlim=span, ylim=span, xlabel=_LABELS["gamma_opt"], ylabel=_LABELS["gamma_obs"])
    bound = 1000 * Criteria().max_gamma
    for values, name, colour in ((observed, "obs", _GREEN), (optimal, "opt", _PALE_BLUE)):
        under = float(np.mean(values < bound))
        cumulative.ecdf(values, color=colour, label=f"Γ$_{{{name}}}$: {under:.0%} under {bound:g}")
        cumulative.axhline(under, color=colour, linestyle="--", linewidth=0.8)
    cumulative.axvline(bound, color=_BLUE, linestyle="--")
    cumulative.set(xlim=span, xlabel="Γ (meV/atom)", ylabel="Cumulative share of recipes")
    cumulative.legend(loc="lower right")


def _figure_3(figure: Figure, findings: Findings) -> None:
    campaign = findings.campaign
    _require(len(campaign.formulas), "a material with an E_hull")
    bounds = {"energy_above_hull": campaign.criteria.max_energy_above_hull, "gamma_opt": campaign.criteria.max_gamma}
    for axes, (quantity, bound) in zip(_panels(figure, 2), bounds.items(), strict=True):
        (values,) = _complete(1000 * campaign.energies(quantity))
        if len(values):
            under = values < 1000 * bound
            bins = _bins(values, 1000 * bound)
            axes.hist([values[under], values[~under]], bins, stacked=True, color=[_GREEN, _PALE_GREEN], rwidth=0.92)
            axes.set_title(f"{under.sum()} of {len(values)} under the bound", size=10)
        axes.axvline(1000 * bound, color=_BLUE, linestyle="--")
        _count_axis(axes, _LABELS[quantity])


def _figure_4(figure: Figure, findings: Findings) -> None:
    _heat_maps(figure, findings, findings.campaign.main_models, ["energy_above_hull"])


def _figure_5(figure: Figure, findings: Findings) -> None:
    _heat_maps(figure, findings, findings.campaign.main_models, ["gamma_opt"])


def _figure_6(figure: Figure, findings: Findings) -> None:
    campaign, models = findings.campaign, findings.campaign.main_models
    _require(models, "a model's scores")
    votes, hull = _complete(campaign.votes(), 1000 * campaign.energy_above_hull)
    columns = min(2, len(models))
    rows = math.ceil(len(models) / columns)
    figure.set_size_inches(3 * columns + 5.5, max(3.6, 2.4 * rows))
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[3 * columns, 5.5])[0]
    for axes, model in zip(_grid(left, len(models), columns), models, strict=True):
        (scores,) = _complete(campaign.scores[model])
        groups = [scores[scores <= THRESHOLD], scores[scores > THRESHOLD]]
        axes.hist(groups, np.linspace(0, 1, 21).tolist(), stacked=True, color=[_RED, _BLUE], rwidth=0.92)
        axes.set_title(findings.title(model), size=10)
        _count_axis(axes, "Score")
    axes = right.add_subplot()
    _count_axis(axes, _LABELS["energy_above_hull"])
    if len(hull):
        groups = [hull[votes == count] for count in range(len(models) + 1)]
        colours = list(colormaps["viridis"](np.linspace(0, 1, len(groups))))
        labels = [f"{count}/{len(models)}" for count in range(len(groups))]
        axes.hist(groups, _bins(hull), stacked=True, color=colours, label=labels, rwidth=0.92)
        for group, colour in zip(groups, colours, strict=True):
            if len(group):
                axes.axvline(group.mean(), color=colour, linestyle="--")
        axes.legend(title="Models in favour")


def _figure_s1(figure: Figure, findings: Findings) -> None:
    hull, gamma = _complete(1000 * findings.campaign.energy_above_hull, 1000 * findings.campaign.gamma_opt)
    _require(len(hull), "a material with a route")
    _rolling_median(_panels(figure, 1, height=3.8)[0], hull, gamma, "gamma_opt")


def _figure_s2(figure: Figure, findings: Findings) -> None:
    pairs = list(combinations(findings.campaign.main_models, 2))
    _require(pairs, "the scores of two models")
    for axes, (model, other) in zip(_panels(figure, len(pairs), columns=3, width=3.7), pairs, strict=True):
        _dots(axes, findings.campaign.scores[model], findings.campaign.scores[other])
        axes.axhline(THRESHOLD, color=_BLUE, linestyle="--", linewidth=1)
        axes.axvline(THRESHOLD, color=_BLUE, linestyle="--", linewidth=1)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=findings.title(model), ylabel=findings.title(other))
        for row in select(findings.assessment, "pair_pearson", model):
            if row["other_model"] == other and row["value"] is not None:
                axes.set_title(f"r = {row['value']:.2f}", size=10)


def _figure_s3(figure: Figure, findings: Findings) -> None:
    _require("tsdnn" in findings.campaign.scores, "TSDNN's scores")
    _heat_maps(figure, findings, ["tsdnn"], ["energy_above_hull", "gamma_opt"])


def _heat_maps(figure: Figure, findings: Findings, models: list[str], quantities: list[str]) -> None:
    _require(models, "a model's scores")
    trends = [
        (quantity, trend)
        for model in models
        for quantity in quantities
        for trend in select(findings.assessment, f"predicted_by_{quantity}", model)
    ]
    _require(trends, "a scored material within the bound on E_hull that has a route")
    for axes, (quantity, trend) in zip(_panels(figure, len(trends), width=5.2), trends, strict=True):
        campaign = findings.campaign
        energies, scores = _complete(1000 * campaign.energies(quantity), campaign.scores[trend["model"]])
        counts, *edges = np.histogram2d(energies, scores, [_bins(energies), np.linspace(0, 1, 21)])
        scale = LogNorm(1, max(10, counts.max()))
        cells = axes.pcolormesh(*edges, np.ma.masked_equal(counts.T, 0), cmap=_DENSITY, norm=scale)
        figure.colorbar(cells, label="Materials", format=LogFormatter(), pad=0.02)
        totals, fractions = np.array(trend["totals"]), np.array(trend["fractions"], dtype=float)
        fractions[totals < min(MIN_PER_WINDOW, totals.max() / 4)] = np.nan
        axes.plot(1000 * np.array(trend["energies"]), fractions, ".-", color=_BLUE, markersize=3)
        axes.set_ylabel("Share predicted synthesizable", color=_BLUE)
        axes.secondary_yaxis("right").set_ylabel("Score")
        axes.set(xlim=edges[0][[0, -1]], ylim=(-0.01, 1.01), xlabel=_LABELS[quantity])
        axes.set_title(findings.title(trend["model"]), size=10)


def _rolling_median(axes: Axes, hull: np.ndarray, gamma: np.ndarray, quantity: str) -> None:
    """Over 8 meV/atom, every 2.5, with the range between the quartiles."""
    centres, members = windows(hull, 8, 2.5)
    low, median, high = np.transpose(
        [np.percentile(gamma[each], [25, 50, 75]) if len(each) >= MIN_PER_WINDOW else [np.nan] * 3 for each in members]
    )
    _dots(axes, hull, gamma)
    axes.fill_between(centres, low, high, color=_PALE_BLUE, alpha=0.6, linewidth=0)
    axes.plot(centres, median, color=_BLUE)
    axes.set(xlim=_span(hull), ylim=_span(gamma), xlabel=_LABELS["energy_above_hull"], ylabel=_LABELS[quantity])


def _dots(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    size, opacity = (2.5, 0.35) if len(x) > 300 else (5, 0.7)
    axes.plot(x, y, "o", color="0.4", markersize=size, markeredgewidth=0, alpha=opacity, rasterized=True, zorder=0)


def _panels(figure: Figure, count: int, columns: int = 2, width: float = 4.8, height: float = 3.3) -> list[Axes]:
    """Sizes are one panel's, in inches."""
    columns = min(columns, count)
    figure.set_size_inches(width * columns, height * math.ceil(count / columns))
    return _grid(figure, count, columns)


def _grid(figure: FigureBase, count: int, columns: int) -> list[Axes]:
    places = figure.add_gridspec(math.ceil(count / columns), columns)
    return [figure.add_subplot(places[index]) for index in range(count)]


def _count_axis(axes: Axes, label: str) -> None:
    axes.set(xlabel=label, ylabel="Materials")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))


def _bins(values: np.ndarray, through: float = 0) -> Any:
    """About 30 of a round width, with an edge at ``through``."""
    low, high = plotted_range(values)
    edges = MaxNLocator(45, steps=[1, 2, 2.5, 5]).tick_values(low - through, max(high, low + 100) - through)
    return np.add(edges, through)


def _span(values: np.ndarray) -> tuple[float, float]:
    low, high = plotted_range(values)
    margin = max(0.04 * (high - low), 2)
    return low - margin, high + margin


def _complete(*columns: np.ndarray) -> list[np.ndarray]:
    """The rows in which no column is NaN."""
    rows = ~np.isnan(columns).any(axis=0)
    return [column[rows] for column in columns]


def _recipe_columns(findings: Findings, *fields: str) -> list[np.ndarray]:
    _require(findings.recipes, "literature recipes; `kilnflow calibrate` adds them")
    return [1000 * np.array([recipe[field] for recipe in findings.recipes]) for field in fields]


def _require(present: object, what: str) -> None:
    if not present:
        raise _Lacking(what)


_FIGURES: dict[str, tuple[Callable[[Figure, Findings], None], str]] = {
    "1": (
        _figure_1,
        "Γ_obs of literature recipes against their targets' E_hull, with a rolling median and quartiles; "
        "and the interface hulls of two of them.",
    ),
    "2": (_figure_2, "Γ of the recipe that was used against the best one possible, and the distributions of both."),
    "3": (_figure_3, "The materials' E_hull, and the Γ_opt of those within the bound on E_hull."),
    "4": (_figure_4, "Scores against E_hull. The line is the share above 0.5, over windows of 30 meV/atom."),
    "5": (_figure_5, "Scores against Γ_opt, within the bound on E_hull. The windows are 33 meV/atom wide."),
    "6": (
        _figure_6,
        "Each model's scores; and E_hull by the number of models that predict a material synthesizable, "
        "with each group's mean dashed.",
    ),
    "S1": (_figure_s1, "Γ_opt against E_hull, with a rolling median and quartiles."),
    "S2": (_figure_s2, "The scores of each pair of models, with Pearson's correlation."),
    "S3": (_figure_s3, "TSDNN's scores against E_hull and Γ_opt, as in Figures 4 and 5."),
}
