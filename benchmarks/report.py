"""The report of a large campaign: how long it takes to write, and how quickly it answers in a browser.

    python benchmarks/report.py STORE.db [MATERIALS]

A store that does not exist is first filled with made-up ternary oxides, 35 a system, on the bundled reference.
Their energies, structures and scores are random, and their hulls and routes are computed as usual.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from itertools import combinations, islice, product
from pathlib import Path

import numpy as np
from common import KILNFLOW, command, report, timed
from playwright.sync_api import sync_playwright

from kilnflow.core.crystal import Crystal
from kilnflow.core.documents import Candidate
from kilnflow.core.formula import ATOMIC_NUMBERS, Formula
from kilnflow.core.reference import load_reference
from kilnflow.core.report.campaign import PUBLISHED_MODELS
from kilnflow.core.thermo.hull import hull_of
from kilnflow.flows import AssessmentMaker
from kilnflow.launch import local
from kilnflow.launch.reproduction import AlreadyRelaxedMaker
from kilnflow.stores import open_store

METALS = (
    "Li Na K Rb Cs Mg Ca Sr Ba Al Ga In Si Ge Sn Pb Sb Bi Sc Y La Ce Nd Gd Ti Zr Hf V Nb Ta Cr Mo W Mn Fe Co Ni Cu Zn"
)
PER_SYSTEM = 35
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


def made_up() -> Iterator[Candidate]:
    rng, reference = np.random.default_rng(0), load_reference("bundled")
    ratios = [counts for counts in product(range(1, 6), range(1, 6), range(3, 12)) if np.gcd.reduce(counts) == 1]
    for pair in combinations(METALS.split(), 2):
        for counts in rng.permutation(ratios)[:PER_SYSTEM].tolist():
            formula = Formula.from_amounts(dict(zip([*pair, "O"], counts, strict=True)))
            numbers = np.repeat([ATOMIC_NUMBERS[element] for element in formula.elements], formula.counts)
            lattice = np.cbrt(16 * len(numbers)) * (np.eye(3) + rng.normal(0, 0.1, (3, 3)))
            on_hull, _ = hull_of(reference, formula.elements).decompose(formula)
            yield Candidate(
                name=str(formula),
                formula=str(formula),
                formation_energy_per_atom=on_hull
                + rng.gamma(2, 0.075),  # two in five within the bound, as in the paper
                volume_per_atom=16,
                structures=[Crystal(numbers=numbers, lattice=lattice, frac_coords=rng.random((len(numbers), 3)))],
                given_scores={model: rng.random() for model in PUBLISHED_MODELS},
            )


def fill(store: Path, count: int) -> None:
    with open_store(store) as results:
        for flow in AssessmentMaker(reference="bundled", relax=AlreadyRelaxedMaker()).make_batches(
            islice(made_up(), count)
        ):
            local.run_flow(flow, results)


def browse(file: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE).new_page()
        actions = {
            "open the page": lambda: (page.goto(file.as_uri()), page.wait_for_selector("#details h2")),
            "sort by a score": lambda: page.click("[data-field=score_synthnn]"),
            "search": lambda: page.fill("[name=text]", "ba o7"),
            "open a material": lambda: (
                page.evaluate("document.querySelector('#details').replaceChildren()"),
                page.click("#materials tbody tr >> nth=3"),
                page.wait_for_selector("#details h2"),
            ),
        }
        for label, act in actions.items():
            with timed() as cost:
                act()
            report(label, f"{cost.wall:.2f} s")


if __name__ == "__main__":
    store = Path(sys.argv[1])
    if not store.exists():
        fill(store, int(sys.argv[2]) if len(sys.argv) > 2 else 25_000)
    with open_store(store) as results, tempfile.TemporaryDirectory() as scratch:
        results["assessment"].remove_docs({})
        file = Path(scratch, "report.html")
        cost = command(KILNFLOW, "report", "--store", store, "-o", file)
        size = f"{file.stat().st_size / 1e6:.1f} MB of HTML"
        report(f"kilnflow report, {results['materials'].count()} materials", cost, "->", size)
        browse(file)
