"""Hull and routes for the paper's 2673 materials, beside reaction-network's enumerator and hull.

python benchmarks/selectivity.py --reference FILE [--peer-materials 4]
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import KILNFLOW, best_of, command, report, timed
from peers import their_gamma

from kilnflow.core.documents import GroundState
from kilnflow.core.reference import load_reference
from kilnflow.core.report.paper import RESULTS
from kilnflow.core.thermo.conditions import Conditions
from kilnflow.core.thermo.routes import find_routes
from kilnflow.core.thermo.selectivity import Criteria, rank_routes
from kilnflow.core.thermo.stability import assess_stability


def our_gamma(state, reference):
    best = rank_routes(find_routes(assess_stability(state, reference), reference, Conditions()), Criteria(), best=1)
    return best[0]["gamma"] if best else None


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
