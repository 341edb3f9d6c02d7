"""What a large campaign costs apart from its science, on a private MongoDB.

    python benchmarks/campaign.py [--scale 10]

All systems are submitted. A few are run by a real worker, with a stand-in generator and potential, and their records
are copied until the store has the campaign's size. More are then run against the full LaunchPad and store.
"""

import argparse
import os
from contextlib import chdir
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import KILNFLOW, best_of, command, report, timed
from monty.json import MSONable

from kilnflow.core.crystal import Crystal
from kilnflow.core.formula import ATOMIC_NUMBERS, SYMBOLS
from kilnflow.core.relaxation.chgnet import CHGNet
from kilnflow.core.relaxation.potential import Evaluation
from kilnflow.flows import ScreeningMaker
from kilnflow.launch import api
from kilnflow.launch.cluster import mongod
from kilnflow.launch.cluster.launchpad import open_launchpad
from kilnflow.makers import FormulasMaker, GenerateMaker, RelaxMaker

SYSTEMS, FORMULAS = 714, 22_403  # the paper's
POOL = 12
CHAIN = ("ground_states", "stabilities", "routes")


@dataclass
class Chains(MSONable):
    needs_gpu = False

    def fetch(self):
        pass

    def generate(self, requests):
        for request in requests:
            numbers = np.repeat([ATOMIC_NUMBERS[e] for e in request.formula.elements], request.formula.counts)
            frac = np.outer(np.arange(len(numbers)) / len(numbers), [0, 0, 1])
            yield [Crystal(numbers=numbers, lattice=np.diag([3, 3, 2.4 * len(numbers)]), frac_coords=frac)]


@dataclass
class Flat(CHGNet):
    def evaluate(self, crystals):
        return [Evaluation(-7.0 * len(c), np.zeros((len(c), 3)), np.zeros((3, 3))) for c in crystals]


def systems(count):
    metals = [
        SYMBOLS[z]
        for z in (3, 4, 11, 12, 13, *range(19, 33), *range(37, 43), *range(44, 52), *range(55, 61), *range(62, 84))
    ]
    names = (f"{a}-{b}-{anion}" for anion in ("O", "S", "F", "N", "Cl") for a, b in combinations(metals, 2))
    return list(islice(names, count))


def run_workflow(number):
    """One pool of systems, by stock rlaunch with a worker that takes only their jobs."""
    launchpad = open_launchpad()
    nodes = next(launchpad.workflows.find().sort("_id").skip(number))["nodes"]
    Path("worker.yaml").write_text(f"name: w\ncategory: ''\nquery: '{{\"fw_id\": {{\"$in\": {nodes}}}}}'\n")
    rlaunch = Path(KILNFLOW).with_name("rlaunch")
    return command(
        rlaunch, "-l", "my_launchpad.yaml", "-w", "worker.yaml", "rapidfire", PYTHONPATH=str(Path(__file__).parent)
    )


def copy_records(store, names, total):
    originals = {name: {record["key"]: record for record in store[name].query({}, {"_id": 0})} for name in CHAIN}
    chains = [[originals[name][routes["lineage"][name]] for name in CHAIN] for routes in originals["routes"].values()]
    numbered = enumerate(islice(cycle(chains), total - len(chains)))
    while batch := list(islice(numbered, 2000)):
        for position, name in enumerate(CHAIN):
            copies = []
            for number, chain in batch:
                record, (a, b, anion) = chain[position], names[number * len(names) // total].split("-")
                result = record["result"] | {"formula": f"{a}{number % 32 + 1}{b}{anion}"}
                copies.append(
                    record | {"key": str(number), "lineage": dict.fromkeys(CHAIN, str(number)), "result": result}
                )
            store[name]._collection.insert_many(copies)


def main(scale):
    from campaign import Chains, Flat  # under the name by which the worker imports them

    names = systems(SYSTEMS * scale)
    maker = ScreeningMaker(
        reference="bundled",
        formulas=FormulasMaker(count=round(FORMULAS / SYSTEMS)),
        generate=GenerateMaker(generator=Chains()),
        relax=RelaxMaker(potential=Flat(), second_opinion=Flat()),
    )
    api.init(start_mongod=True)
    with timed() as cost:
        api.submit_screening(maker, names)
    report(f"submit {len(names)} systems", cost, f"({1000 * cost.wall / len(names):.0f} ms each)")
    with timed() as cost:
        api.submit_screening(maker, names)
    report("submit them again", cost)

    store = api.open_store()
    run_workflow(0)
    copy_records(store, names, FORMULAS * scale)
    with timed() as cost:
        api.build()
    report(
        f"build {store['materials'].count()} materials", cost, f"({1000 * cost.wall / len(names):.0f} ms per system)"
    )
    cost = run_workflow(1)
    report(f"a worker runs {POOL} systems", cost, f"({cost.wall / POOL:.2f} s each)")
    report("kilnflow status", command(KILNFLOW, "status"))

    materials, sample = store["materials"], store["materials"].query_one()
    queries = {
        "one system": lambda: list(materials.query({"chemsys": sample["chemsys"]})),
        "one formula": lambda: list(materials.query({"formula": sample["formula"]})),
        "the 100 lowest Γ_opt": lambda: list(
            materials.query({"gamma_opt": {"$lt": 9}}, sort={"gamma_opt": 1}, limit=100)
        ),
    }
    for label, query in queries.items():

        def measure(query=query):
            with timed() as cost:
                query()
            return cost

        report(f"query: {label}", f"{1000 * best_of(3, measure).wall:.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=int, default=1, help="times the paper's size")
    scale = parser.parse_args().scale
    os.environ.pop("KILNFLOW_STORE", None)
    with TemporaryDirectory() as folder, chdir(folder):
        try:
            main(scale)
        finally:
            mongod.stop(Path(folder) / mongod.FOLDER)
