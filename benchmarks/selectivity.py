"""Hull and routes for the paper's 2673 materials, beside reaction-network's enumerator and hull.

python benchmarks/selectivity.py --reference FILE [--peer-materials 4]
"""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from common import KILNFLOW, best_of, command, report, timed

from kilnflow.core.documents import GroundState
from kilnflow.core.formula import CO2, H2O, O2, parse_formula
from kilnflow.core.reference import load_reference
from kilnflow.core.report.paper import RESULTS
from kilnflow.core.thermo.conditions import Conditions
from kilnflow.core.thermo.routes import find_routes, network_for
from kilnflow.core.thermo.selectivity import Criteria, rank_routes
from kilnflow.core.thermo.shelf import on_shelf
from kilnflow.core.thermo.stability import assess_stability

# Ray itself is never imported: starting it contacts cloud metadata addresses. This runs its calls in turn.
sys.modules["ray"] = SimpleNamespace(
    is_initialized=lambda: True,
    cluster_resources=lambda: {"CPU": 2},
    put=lambda value: value,
    get=lambda value: value,
    wait=lambda results, **options: (results[:1], results[1:]),
    remote=lambda function: SimpleNamespace(remote=function),
)


def our_gamma(state, reference):
    best = rank_routes(find_routes(assess_stability(state, reference), reference, Conditions()), Criteria(), best=1)
    return best[0]["gamma"] if best else None


def their_gamma(state, reference):
    """Enumerate once, then move the reactions to each temperature, as the paper's program does."""
    from rxn_network.entries.entry_set import GibbsEntrySet
    from rxn_network.enumerators.basic import BasicEnumerator
    from rxn_network.reactions.hull import InterfaceReactionHull

    from kilnflow.core.thermo.interop import to_entry

    target, conditions = parse_formula(state.formula), Conditions()
    phases = network_for(assess_stability(state, reference), reference, conditions).phases
    shelf = [str(p.formula) for p in phases if p.formula != target and p.precursor and on_shelf(p, reference)]
    entries = GibbsEntrySet([to_entry(phase, 600) for phase in phases])
    enumerated = BasicEnumerator(precursors=shelf, quiet=True).enumerate(entries)

    def formulas(compositions):
        return frozenset(parse_formula(composition.formula) for composition in compositions)

    gammas = []
    for temperature in conditions.temperatures:
        by_pair = {}
        for reaction in enumerated.set_new_temperature(int(temperature)):
            by_pair.setdefault(formulas(reaction.reactants), []).append(reaction)
        for pair, reactions in by_pair.items():
            oxidations = [] if O2 in pair else [r for p in pair for r in by_pair.get(frozenset([p, O2]), [])]
            for route in reactions:
                if len(pair) == 2 and formulas(route.products) - {O2, CO2, H2O} == {target}:
                    hull = InterfaceReactionHull(*route.reactants, reactions + oxidations)
                    competition = hull.get_primary_competition(route), hull.get_secondary_competition(route)
                    gammas.append(Criteria().gamma(route.energy_per_atom, *competition))
    return min(gammas)


def main(arguments):
    materials = json.loads(RESULTS.fetch().read_bytes())
    states = [
        GroundState(
            name=f,
            formula=f,
            formation_energy_per_atom=m["formation_energy_per_atom"],
            volume_per_atom=m["volume"] / m["nsites"],
        )
        for f, m in materials.items()
    ]
    load_reference(arguments.reference)
    with timed() as ours:
        reference = load_reference(arguments.reference)
        gammas = {state.name: our_gamma(state, reference) for state in states}
    routed = {formula: gamma for formula, gamma in gammas.items() if gamma is not None}
    report(f"{len(states)} materials, Python API", ours)
    report(
        "with a route; on the paper's side of 0.1 eV/atom",
        len(routed),
        sum((g < 0.1) == (materials[f]["gamma"] < 0.1) for f, g in routed.items()),
    )

    sample = [states[index] for index in np.random.default_rng(0).choice(len(states), arguments.peer_materials)]
    import rxn_network.enumerators.basic  # noqa: F401  so that its import is not timed

    with timed() as theirs:
        differences = [abs(their_gamma(state, reference) - gammas[state.name]) for state in sample]
    per_material = theirs.cpu / len(sample)
    report(
        "reaction-network, CPU-s per material; our speed-up",
        f"{per_material:.1f}; {per_material * len(states) / ours.cpu:.0f}x",
    )
    report("largest difference in Γ_opt (eV/atom)", f"{max(differences):.1e}")

    chosen = ["--reference", arguments.reference]
    with TemporaryDirectory() as folder:
        rows = [f"{s.formula},{s.formation_energy_per_atom},{s.volume_per_atom}" for s in states]
        Path(folder, "candidates.csv").write_text(
            "\n".join(["formula,formation_energy_per_atom,volume_per_atom", *rows])
        )
        report(
            "kilnflow assess",
            command(
                KILNFLOW, "assess", f"{folder}/candidates.csv", "--models", "none", "--store", f"{folder}/a.db", *chosen
            ),
        )
        report("kilnflow calibrate", command(KILNFLOW, "calibrate", "--store", f"{folder}/b.db", *chosen))
    given = ["--formation-energy", -2.3, "--volume", 11]
    for target in (
        ["LiMn2O4"],
        ["FePO4"],
        ["LiFePO4"],
        ["LiFePO4", "--atmosphere", "air"],
        ["MgCoNiCuZnO5", *given],
        ["LiMnFeCoNiO8", *given],
    ):
        report(
            f"kilnflow routes {' '.join(map(str, target[:3]))}",
            best_of(3, lambda t=target: command(KILNFLOW, "routes", *t, *chosen)),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reference", default="paper")
    parser.add_argument("--peer-materials", type=int, default=4)
    main(parser.parse_args())
