"""The built-in search, relaxation and second opinion included, against known answers.

    python benchmarks/generation.py paper --reference FILE [--count 200]
    python benchmarks/generation.py known --structures mp_structures.jsonl.gz [--count 100]

`paper` compares with the energies of the paper's Chemeleon structures. `known` compares with experimental ternary
oxides, relaxed; its file has a JSON object per line with formula, energy_per_atom, experimental and a structure.
The formulas on which the search was tuned are left out of both.
"""

import argparse
import gzip
import json

import numpy as np
from common import report, timed

from kilnflow.core.crystal import Crystal
from kilnflow.core.documents import Candidate
from kilnflow.core.formula import ATOMIC_NUMBERS, parse_formula
from kilnflow.core.generation.generator import generate_structures
from kilnflow.core.generation.search import ChargeSearch
from kilnflow.core.reference import load_reference
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.ground_state import find_ground_states, with_second_opinion
from kilnflow.core.relaxation.relax import relax
from kilnflow.core.report.paper import RESULTS
from kilnflow.core.thermo.selectivity import Criteria


def held_out(formulas, arguments, count):
    tuning = set(np.random.default_rng(0).permutation(sorted(formulas)[::3])[:40])
    others = sorted(set(formulas) - tuning)
    return np.random.default_rng(arguments.seed).permutation(others)[: arguments.count or count].tolist()


def paper_energies(arguments):
    materials, reference = json.loads(RESULTS.fetch().read_bytes()), load_reference(arguments.reference)
    return {
        formula: materials[formula]["formation_energy_per_atom"] + reference.elemental_energy(parse_formula(formula))
        for formula in held_out(materials, arguments, 200)
    }


def known_energies(arguments):
    with gzip.open(arguments.structures) as stream:
        oxides = [r for r in map(json.loads, stream) if "O" in r["species"] and len(set(r["species"])) == 3]
    lowest = {r["formula"]: r for r in sorted(oxides, key=lambda r: -r["energy_per_atom"])}
    formulas = held_out([f for f, r in lowest.items() if r["experimental"] and len(r["species"]) <= 20], arguments, 100)
    crystals = (
        Crystal(numbers=[ATOMIC_NUMBERS[s] for s in r["species"]], lattice=r["lattice"], frac_coords=r["frac_coords"])
        for r in map(lowest.get, formulas)
    )
    return {formula: result.energy_per_atom for formula, result in zip(formulas, relax(crystals), strict=True)}


def search(formulas, effort):
    candidates = [Candidate(name=formula, formula=formula) for formula in formulas]
    starts = list(generate_structures(candidates, ChargeSearch(effort)))
    return list(with_second_opinion(find_ground_states(starts, relax, "MP2020", CHGNet().device), CHGNet("0.2.0")))


def main(arguments):
    targets = paper_energies(arguments) if arguments.part == "paper" else known_energies(arguments)
    search(["MgO"], 0.2)
    with timed() as cost:
        states = search(targets, arguments.effort)
    excess = np.array([1000 * ((state.energy_per_atom or 0) - targets[state.name]) for state in states])
    disagreement = np.array([(s.second_opinion_energy_per_atom or 0) - (s.energy_per_atom or 0) for s in states])
    accepted = np.abs(disagreement) <= Criteria().max_disagreement
    report(f"{len(states)} formulas", cost)
    report(
        "CPU-seconds per formula; formulas per second", f"{cost.cpu / len(states):.2f}; {len(states) / cost.wall:.2f}"
    )
    report("with a ground state", sum(state.status == "ok" for state in states))
    report("energy minus the known one, quartiles (meV/atom)", np.percentile(excess, [25, 50, 75]).round())
    report(
        "within 10 meV/atom or below; within 25 or below", f"{np.mean(excess <= 10):.1%}; {np.mean(excess <= 25):.1%}"
    )
    too_low = [
        f"{state.formula} {e:.0f}" for state, e, ok in zip(states, excess, accepted, strict=True) if ok and e < -50
    ]
    report("accepted, and over 50 meV/atom below", len(too_low), too_low if arguments.part == "known" else "")
    report(
        "second opinion: quartiles (meV/atom); disputed",
        np.percentile(1000 * disagreement, [25, 50, 75]).round(),
        sum(~accepted),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["paper", "known"])
    parser.add_argument("--reference", default="paper", help="for the elements' energies")
    parser.add_argument("--structures")
    parser.add_argument("--count", type=int)
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=2027)
    main(parser.parse_args())
