"""Structures, small Makers and other things that several test modules use. Workers import this too."""

import json
import shutil
import subprocess
import sysconfig
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import combinations, product
from pathlib import Path

import numpy as np

from kilnflow.core.crystal import Crystal
from kilnflow.core.formula import ATOMIC_NUMBERS, parse_formula
from kilnflow.core.generation.search import ChargeSearch
from kilnflow.core.hashing import seed_for
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.flows import ScreeningMaker
from kilnflow.makers import FormulasMaker, GenerateMaker

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SCRIPTS = Path(sysconfig.get_path("scripts"))


def crystal(symbols, lattice, frac_coords):
    lattice = lattice * np.eye(3) if np.isscalar(lattice) else lattice
    return Crystal(numbers=[ATOMIC_NUMBERS[s] for s in symbols.split()], lattice=lattice, frac_coords=frac_coords)


def perovskite(a="Sr", b="Ti", edge=3.94):
    return crystal(f"{a} {b} O O O", edge, [[0, 0, 0], [0.5, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0.5]])


def rock_salt(a="Mg", b="O", edge=4.25):
    return crystal(f"{a} {b}", edge / 2 * (1 - np.eye(3)), [[0, 0, 0], [0.5, 0.5, 0.5]])


def supercell(base, *repeats):
    return Crystal.from_atoms(base.to_atoms().repeat(repeats))


def moved(base, site, shift):
    atoms = base.to_atoms()
    atoms.positions[site] += shift
    return Crystal.from_atoms(atoms)


def rattled(base, seed, amplitude=0.1):
    rng = np.random.default_rng(seed)
    strain = rng.normal(0, amplitude / 4, (3, 3))
    lattice = base.lattice @ (np.eye(3) + (strain + strain.T) / 2)
    shifts = rng.normal(0, amplitude, (len(base), 3)) @ np.linalg.inv(lattice)
    return Crystal(numbers=base.numbers, lattice=lattice, frac_coords=base.frac_coords + shifts)


def rattled_oxides(count):
    bases = [perovskite(), supercell(rock_salt(), 2, 2, 1), supercell(perovskite("La", "Al", 3.8), 2, 1, 1)]
    bases += [supercell(perovskite("Ba", "Zr", 4.25), 2, 2, 1), perovskite("K", "Ta", 4.02)]
    return [rattled(bases[seed % len(bases)], seed) for seed in range(count)]


@dataclass
class SlowCHGNet(CHGNet):
    """Pauses in each call while a file exists, so that a test can stop it halfway."""

    brake: str = ""

    def evaluate(self, crystals):
        if Path(self.brake).exists():
            time.sleep(0.15)
        return super().evaluate(crystals)


@dataclass
class FragileSearch(ChargeSearch):
    """Fails on lanthanum while a file exists."""

    fault: str = ""

    def generate(self, requests):
        if Path(self.fault).exists() and any("La" in request.formula.elements for request in requests):
            raise RuntimeError("the generator is broken")
        return super().generate(requests)


def quick_screening(count=3, generator=ChargeSearch, search=None, **fields):
    """The real pipeline on few, small cells."""
    return ScreeningMaker(
        reference="bundled",
        formulas=FormulasMaker(count=count, max_atoms=9),
        generate=GenerateMaker(generator=generator(effort=0.03, keep=1, **(search or {})), max_atoms=9),
        **fields,
    )


def science(rows):
    fields = (
        "formula",
        "status",
        "formation_energy_per_atom",
        "energy_above_hull",
        "gamma_opt",
        "reaction",
        "structure",
    )
    return {row["key"]: [row[field] for field in fields] for row in rows}


def run(program, *arguments, status=0):
    command = [SCRIPTS / program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=280)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def kilnflow(*arguments, status=0):
    return run("kilnflow", *arguments, status=status)


def rows_of(*arguments):
    return json.loads(kilnflow(*arguments, "--format", "json").stdout)


def unpack_release(version):
    """What that release wrote: the store old.db and, from 0.2.0, the trained folder kin."""
    shutil.unpack_archive(ROOT / "tests" / "data" / f"release_{version}.tar.xz", filter="data")


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)
    return value


@contextmanager
def web_server(respond):
    """A loopback server. ``respond(path, headers)`` gives a status, a body and any more headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, *headers = respond(self.path, self.headers)
            self.send_response(status)
            for name, value in ({"Content-Length": str(len(body))} | dict(*headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def salts():
    """Made-up lists: charge-balanced oxides are positive. The unlabelled are unbalanced, but for some hidden ones."""
    charges = {"Li": 1, "Na": 1, "K": 1, "Mg": 2, "Ca": 2, "Ba": 2, "Al": 3, "La": 3, "Y": 3, "Zr": 4, "Si": 4, "Ta": 5}
    balanced, unbalanced = [], []
    for (a, b), x, y in product(combinations(charges, 2), (1, 2, 3), (1, 2)):
        charge = charges[a] * x + charges[b] * y
        balanced.append(parse_formula(f"{a}{2 * x}{b}{2 * y}O{charge}"))
        unbalanced += [parse_formula(f"{a}{6 * x}{b}{6 * y}O{oxygen}") for oxygen in (1, 2)]
    balanced = [formula for _, formula in sorted((seed_for(0, str(formula)), formula) for formula in set(balanced))]
    return balanced[100:], balanced[:100], sorted(set(unbalanced))


class Killed(Exception):
    pass


def killed_at(wanted):
    """A run's ``report`` that raises at one step."""

    def report(step, metrics):
        if step == wanted:
            raise Killed

    return report
