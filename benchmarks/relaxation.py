"""Relaxation beside stock chgnet: same inputs, same stopping rule, one run.

    python benchmarks/relaxation.py throughput [--structures FILE] [--count N]
    python benchmarks/relaxation.py scaling | cold-start | stream [--count N]

Without --structures the inputs are made here: known formulas, searched and relaxed, then repeated and rattled.
"""

import argparse
import os
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import ase.io
import numpy as np
from common import KILNFLOW, best_of, command, report, timed
from peers import stock_optimizer

from kilnflow.core.crystal import Crystal
from kilnflow.core.documents import Candidate
from kilnflow.core.generation.generator import generate_structures
from kilnflow.core.generation.search import ChargeSearch
from kilnflow.core.io.inputs import read_candidates
from kilnflow.core.parallel import one_blas_thread
from kilnflow.core.reference import load_reference
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.chgnet.graph import build_graph
from kilnflow.core.relaxation.relax import relax
from kilnflow.core.thermo.hull import energy_above_hull

METALS = "Li Na K Mg Ca Sr Ba Y La Ti Zr V Nb Ta Cr Mo W Mn Fe Co Ni Cu Zn Al Ga In Si Ge Sn P Sb Bi".split()  # noqa: SIM905
STOCK_SCRIPT = """
import sys
from chgnet.model import CHGNet, StructOptimizer
from pymatgen.core import Structure
StructOptimizer(CHGNet.load(model_name="0.3.0")).relax(Structure.from_file(sys.argv[1]))
"""


def generated(rng, count, anions):
    """Raw output of the built-in search, for known compounds of two metals and one of the anions."""
    reference, formulas = load_reference("bundled"), set()
    while len(formulas) < count:
        system = "-".join(sorted([*rng.choice(METALS, 2, replace=False), rng.choice(anions)]))
        phases = [p for p in reference.phases_of(system) if p.formula.atoms <= 20]
        formulas.update([str(p.formula) for p in phases if energy_above_hull(reference, p) < 0.03][:1])
    candidates = [Candidate(name=formula, formula=formula) for formula in sorted(formulas)]
    found = generate_structures(candidates, ChargeSearch(effort=0.1, keep=1), max_atoms=20)
    return [candidate.structures[0] for candidate in found if candidate.structures]


def rattled(rng, crystal):
    """Each atom moved by a Gaussian of 0.12 Å, and the cell strained by 3 %."""
    strain = rng.normal(0, 0.03, (3, 3))
    lattice = crystal.lattice @ (np.eye(3) + (strain + strain.T) / 2)
    moves = rng.normal(0, 0.12, (len(crystal), 3)) @ np.linalg.inv(lattice)
    return Crystal(numbers=crystal.numbers, lattice=lattice, frac_coords=crystal.frac_coords + moves).right_handed()


def made_here(rng, count, anions):
    crystals = []
    for result in relax(generated(rng, count, anions)):
        atoms = result.structure.to_atoms()
        repeats = np.ones(3, int)
        repeats[atoms.cell.lengths().argmin()] = rng.integers(-(-6 // len(atoms)), 40 // len(atoms) + 1)
        crystals.append(rattled(rng, Crystal.from_atoms(atoms.repeat(repeats))))
    return crystals


def input_sets(arguments):
    rng, count = np.random.default_rng(arguments.seed), arguments.count
    if arguments.structures:
        pool = [c for candidate in read_candidates(arguments.structures) for c in candidate.structures]
        oxides = [crystal for crystal in pool if 6 <= len(crystal) <= 40 and 8 in crystal.numbers]
        return {"rattled oxides": [rattled(rng, oxides[i]) for i in rng.choice(len(oxides), count, replace=False)]}
    return {
        "rattled oxides": made_here(rng, count, ["O"]),
        "raw generator output": generated(rng, count // 3, ["O"]),
        "rattled non-oxides": made_here(rng, count // 3, ["S", "Se", "N", "F", "Cl"]),
    }


def through_command(crystals, **environment):
    with TemporaryDirectory() as folder:
        ase.io.write(f"{folder}/in.extxyz", [crystal.to_atoms() for crystal in crystals])
        return command(KILNFLOW, "relax", f"{folder}/in.extxyz", "-o", f"{folder}/out.extxyz", **environment)


def throughput(arguments):
    from ase.filters import FrechetCellFilter

    sets = input_sets(arguments)
    os.environ["KILNFLOW_CORES"] = "1"
    device = CHGNet().device
    stock = stock_optimizer(device=device)

    def stock_force(crystal):
        atoms = crystal.to_atoms()
        atoms.calc = stock.calculator
        return np.linalg.norm(FrechetCellFilter(atoms).get_forces(), axis=1).max()

    def seconds(cost):  # CPU time is steadier on a shared machine, and the same on an idle one
        return cost.cpu if device == "cpu" else cost.wall

    for name, crystals in sets.items():
        list(relax(crystals[:1]))
        with timed() as ours:
            results = list(relax(crystals))
        with timed() as theirs, one_blas_thread():
            runs = [stock.relax(crystal.to_structure(), verbose=False) for crystal in crystals]
        converged = [result for result in results if result.status == "converged"]
        their_converged = sum(stock_force(Crystal.from_structure(run["final_structure"])) < 0.1 for run in runs)
        rate, their_rate = len(converged) / seconds(ours), their_converged / seconds(theirs)
        command_rate = len(converged) / seconds(through_command(crystals))
        differences = [
            1000 * (result.energy_per_atom - run["trajectory"].energies[-1] / len(result.structure))
            for result, run in zip(results, runs, strict=True)
            if result.status == "converged"
        ]
        print(f"\n{name}: {len(crystals)}, of {np.mean([len(c) for c in crystals]):.1f} atoms, on {device}")
        report("stock, converged structures/s", f"{their_rate:.3f} ({their_converged} converged)")
        report("Python API", f"{rate:.2f} ({rate / their_rate:.0f}x, {len(converged)} converged)")
        report("kilnflow relax, start-up included", f"{command_rate:.2f} ({command_rate / their_rate:.0f}x)")
        their_calls = np.mean([len(run["trajectory"].energies) - 1 for run in runs])
        report("force calls, ours and stock's", f"{np.mean([r.steps + 1 for r in results]):.1f}", f"{their_calls:.1f}")
        report("converged, but not by stock's forces", sum(stock_force(r.structure) >= 0.1 for r in converged))
        report("energy minus stock's, median (meV/atom)", f"{np.median(differences):.2f}")
        report(
            "over 10 meV/atom higher, and lower", sum(d > 10 for d in differences), sum(d < -10 for d in differences)
        )
        per_call = seconds(ours) / sum((result.steps + 1) * len(result.structure) for result in results)
        report("µs per atom per call, and the arithmetic limit", f"{1e6 * per_call:.0f}", arithmetic_limit(crystals))


def arithmetic_limit(crystals):
    """The time of the matrix products alone, at this core's best float32 rate."""
    graphs, product = [build_graph(crystal, 6.0) for crystal in crystals], 2 * 2 * 64 * 128  # forward and backward
    flops = product * sum(4 * len(g.edges) + 6 * len(g.angles) + 14 * g.bonds for g in graphs) / sum(map(len, crystals))
    matrix = np.ones((1024, 1024), np.float32)
    with one_blas_thread(), timed() as cost:
        for _ in range(20):
            matrix @ matrix
    rate = 20 * 2 * 1024**3 / cost.cpu
    return f"{1e6 * flops / rate:.0f} ({flops / 1e6:.1f} MFLOP at {rate / 1e9:.0f} GFLOP/s)"


def scaling(arguments):
    crystals = made_here(np.random.default_rng(arguments.seed), arguments.count, ["O"])

    def measure():
        with timed() as cost:
            list(relax(crystals))
        return cost

    costs = {}
    for cores in ("1", "2"):
        os.environ["KILNFLOW_CORES"] = cores
        costs[cores] = best_of(2, measure)
        report(f"{len(crystals)} rattled oxides on {cores} core(s)", costs[cores])
    report("speed-up", f"{costs['1'].wall / costs['2'].wall:.2f}")


def cold_start(arguments):
    crystals = sorted(made_here(np.random.default_rng(arguments.seed), 7, ["O"]), key=len)
    for crystal in (crystals[0], crystals[3]):
        with TemporaryDirectory() as folder:
            crystal.to_structure().to(cif := f"{folder}/in.cif")
            ours = [KILNFLOW, "relax", cif, "-o", f"{folder}/out.extxyz"]
            empty_caches = {"NUMBA_CACHE_DIR": f"{folder}/numba", "KILNFLOW_CACHE": f"{folder}/cache"}
            report(f"{len(crystal)} atoms: stock script", command(sys.executable, "-c", STOCK_SCRIPT, cif))
            report("  kilnflow relax, first run after installing", command(*ours, **empty_caches))
            report("  kilnflow relax, any later run", command(*ours, **empty_caches))


def stream(arguments):
    """One force call each, on sparse cells of 24 atoms, since it is the memory that is measured."""
    rng = np.random.default_rng(arguments.seed)
    unit = Crystal(numbers=[55, 53], lattice=5.8 * np.eye(3), frac_coords=[[0, 0, 0], [0.5, 0.5, 0.5]])
    crystal = Crystal.from_atoms(unit.to_atoms().repeat((2, 2, 3)))
    for count in (arguments.count // 10, arguments.count):
        with TemporaryDirectory() as folder:
            source = Path(folder) / "in.extxyz"
            ase.io.write(source, (rattled(rng, crystal).to_atoms() for _ in range(count)))
            cost = command(KILNFLOW, "relax", source, "-o", f"{folder}/out.extxyz", "--max-steps", 0)
            report(f"{count} structures through kilnflow relax", cost)


if __name__ == "__main__":
    parts = {"throughput": throughput, "scaling": scaling, "cold-start": cold_start, "stream": stream}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--structures", help="any structure input of Kilnflow's, from which oxides are drawn")
    parser.add_argument("--count", type=int, default=45)
    parser.add_argument("--seed", type=int, default=1)
    warnings.simplefilter("ignore")
    parsed = parser.parse_args()
    parts[parsed.part](parsed)
