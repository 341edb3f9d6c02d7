"""Every command and its Python function, at a small size, the usual one and ten times that.

    python benchmarks/width.py [CASE...]

Each runs in a new process on one core, with the bundled reference and warm caches. A function's time leaves out
the import of the API. `export`, `build`, `report` and `copy` work on the stores that `assess-table` fills.
Submitting and `status` are timed by campaign.py, and training by its own command.
"""

import argparse
import os
import sys
import zipfile
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import KILNFLOW, best_of, command, report

from kilnflow.core.crystal import Crystal
from kilnflow.core.formula import ATOMIC_NUMBERS
from kilnflow.core.kiln.domain import known_ternary_systems
from kilnflow.core.reference import load_reference

BUNDLED = "reference='bundled'"
# Each case's sizes, command and function. {n} is the size, and {way} keeps the two from reusing each other's work.
CASES = {
    "screen": (
        (3, 30, 300),
        "screen La-Li-Nb-O --formulas {n} --effort 0.03 --max-atoms 16 --bundled --store s{n}{way}.db",
        f"screen('La-Li-Nb-O', formulas={{n}}, effort=0.03, max_atoms=16, {BUNDLED}, store='s{{n}}{{way}}.db')",
    ),
    "assess-zip": (
        (10, 300, 3000),
        "assess {n}.zip --bundled --store z{n}{way}.db",
        f"assess('{{n}}.zip', {BUNDLED}, store='z{{n}}{{way}}.db')",
    ),
    "relax": ((10, 300, 3000), "relax {n}.zip -o out.extxyz", "relax('{n}.zip', 'out.extxyz')"),
    "score-zip": ((10, 300, 3000), "score {n}.zip", "score('{n}.zip')"),
    "score-list": ((10, 10**5, 10**6), "score {n}.txt --models synthnn", "score('{n}.txt', 'synthnn')"),
    "assess-table": (
        (10, 1000, 10_000),
        "assess {n}.csv --bundled --store {n}{way}.db",
        f"assess('{{n}}.csv', {BUNDLED}, store='{{n}}{{way}}.db')",
    ),
    "export": ((10, 1000, 10_000), "export materials --store {n}{way}.db", "export('materials', store='{n}{way}.db')"),
    "build": (
        (10, 1000, 10_000),
        "build --max-gamma 0.05 --store {n}{way}.db",
        "build(api.Criteria(max_gamma=0.05), store='{n}{way}.db')",
    ),
    "report": ((10, 1000, 10_000), "report --store {n}{way}.db", "report(store='{n}{way}.db')"),
    "copy": ((10, 1000, 10_000), "copy {n}{way}.db c{n}{way}.db", "copy('{n}{way}.db', 'c{n}{way}.db')"),
    "calibrate": (
        (10, 1000, 10_000),
        "calibrate --recipes r{n}.csv --bundled --store r{n}{way}.db",
        f"calibrate('r{{n}}.csv', {BUNDLED}, store='r{{n}}{{way}}.db')",
    ),
    "routes": (
        ("BaTiO3", "LiFePO4", "Li2MnFeP2O8"),
        "routes {n} --formation-energy -2.5 --volume 11 --bundled",
        f"routes('{{n}}', formation_energy=-2.5, volume=11, {BUNDLED})",
    ),
    "literature": (("BaTiO3",), "literature {n}", "literature('{n}')"),
    "fetch": (("bundled",), "fetch --reference {n}", "fetch('{n}')"),
}
TIMED_CALL = """
import sys, time
from kilnflow.launch import api
start = time.process_time()
api.{}
open("seconds", "w").write(str(time.process_time() - start))
"""


def write_inputs():
    rng, reference = np.random.default_rng(0), load_reference("bundled")
    phases = [
        phase for system in rng.permutation(known_ternary_systems(reference)) for phase in reference.phases_of(system)
    ]
    for count in CASES["score-list"][0]:
        Path(f"{count}.txt").write_text("\n".join(islice(cycle([str(phase.formula) for phase in phases]), count)))
    for count in CASES["assess-table"][0]:
        rows = [f"{p.formula},{p.formation_energy_per_atom + 0.02},{p.volume_per_atom}" for p in phases[:count]]
        Path(f"{count}.csv").write_text("\n".join(["formula,formation_energy_per_atom,volume_per_atom", *rows]))
    pairs = [(a, b) for a in ("Ca", "Sr", "Ba") for b in ("Ti", "Zr", "Sn", "Si", "Ge")]
    for count in CASES["calibrate"][0]:
        rows = [f"{a}{b}O3,{a}CO3 + {b}O2,{rng.uniform(900, 1700):.1f}" for a, b in islice(cycle(pairs), count)]
        Path(f"r{count}.csv").write_text("\n".join(["target,precursors,temperature", *rows]))
    sites = np.array([[0, 0, 0], [0.5, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])
    for count in CASES["relax"][0]:
        with zipfile.ZipFile(f"{count}.zip", "w") as archive:
            for number, cations in enumerate(islice(cycle(pairs), count)):
                numbers = [ATOMIC_NUMBERS[element] for element in (*cations, "O", "O", "O")]
                crystal = Crystal(
                    numbers=numbers, lattice=3.95 * np.eye(3), frac_coords=sites + rng.normal(0, 0.005, (5, 3))
                )
                archive.writestr(f"{number}.cif", crystal.to_structure().to(fmt="cif"))


def main(arguments):
    os.environ["KILNFLOW_CORES"] = "1"
    report("--help", best_of(5, lambda: command(KILNFLOW, "--help")))
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        for name in arguments.cases or CASES:
            sizes, line, call = CASES[name]
            for size in sizes:
                typed = command(KILNFLOW, *line.format(n=size, way="a").split(), "--format", "csv")
                called = command(sys.executable, "-c", TIMED_CALL.format(call.format(n=size, way="b")))
                called.cpu = float(Path("seconds").read_text())
                report(
                    f"{name} {size}: command; function",
                    "; ".join(f"{c.cpu:.1f} CPU-s, {c.megabytes:.0f} MB" for c in (typed, called)),
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    main(parser.parse_args())
