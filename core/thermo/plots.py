"""A route's interface hull, and Γ against temperature, on matplotlib axes."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..documents import Route
from ..errors import KilnflowError
from ..files import atomic_path
from .explain import Explanation
from .selectivity import Criteria

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOT_TYPES = (".png", ".pdf", ".svg")


def plot_interface(axes: "Axes", explanation: Explanation) -> None:
    """Every reaction of the route's precursors, the lower hull with its products, and the route as a star."""
    route, here, hull = explanation.route, explanation.point, explanation.hull
    axes.scatter(explanation.points[:, 0], 1000 * explanation.points[:, 1], s=8, color="0.75", linewidths=0)
    axes.plot([vertex.x for vertex in hull], [1000 * vertex.energy for vertex in hull], "o-", color="0.2", markersize=4)
    axes.plot(here.x, 1000 * here.energy, "*", color="tab:red", markersize=14, label=route.products[0])
    for vertex in hull:
        if vertex.energy < 0:
            label, place = " + ".join(vertex.solids), (vertex.x, 1000 * vertex.energy)
            axes.annotate(label, place, (0, -8), textcoords="offset points", ha="center", va="top", rotation=90, size=7)
    depth = max(10.0, -1000 * min(vertex.energy for vertex in hull))
    axes.axhline(0, color="0.6", linewidth=0.5)
    axes.set_ylim(-1.45 * depth, max(0.3 * depth, 1000 * here.energy + 0.15 * depth))
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], [route.reactants[0], "0.25", "0.5", "0.75", route.reactants[1]])
    axes.set(xlim=(-0.05, 1.05), xlabel="Mixing ratio, by atoms", ylabel="ΔG$_{rxn}$ (meV/atom)")
    axes.set_title(f"{route.reaction}\nat {explanation.temperature:g} K", size=9)
    axes.legend(loc="upper center", fontsize=8)


def plot_gamma(axes: "Axes", routes: Sequence[Route], temperatures: Sequence[float], criteria: Criteria) -> None:
    for route in routes:
        gammas = [1000 * gamma for gamma in map(criteria.gamma, route.dg_rxn, route.c1, route.c2)]
        axes.plot(temperatures, gammas, ".-", label=" + ".join(route.reactants))
    axes.axhline(1000 * criteria.max_gamma, color="0.6", linestyle="--", linewidth=1)
    axes.set(xlabel="Temperature (K)", ylabel="Γ (meV/atom)")
    axes.set_title(f"Routes to {routes[0].products[0]}", size=9)
    axes.legend(fontsize=7)


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in PLOT_TYPES:
        raise KilnflowError(f"{path}: a plot's name must end in {', '.join(PLOT_TYPES)}.")


def save_route_plots(
    path: Path, explanations: Sequence[Explanation], temperatures: Sequence[float], criteria: Criteria
) -> None:
    """One figure: Γ against temperature for these routes, then the interface hull of each."""
    from matplotlib.figure import Figure

    rows = len(explanations) // 2 + 1
    figure = Figure(figsize=(10, 3.8 * rows), layout="constrained")
    plot_gamma(figure.add_subplot(rows, 2, 1), [each.route for each in explanations], temperatures, criteria)
    for position, explanation in enumerate(explanations, start=2):
        plot_interface(figure.add_subplot(rows, 2, position), explanation)
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=150)
