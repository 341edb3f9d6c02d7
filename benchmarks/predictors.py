"""CPU-seconds of the predictors on one thread, and the time to score a million formulas.

    python benchmarks/predictors.py STRUCTURES.json

The file is a list of records that each have a ``cif``; where they have a ``kind``, only ``mp`` counts.
"""

import json
import os
import random
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from common import KILNFLOW, Cost, command, report, timed

from kilnflow.core.formula import SYMBOLS, parse_formula
from kilnflow.core.io.inputs import read_candidates
from kilnflow.core.predictors import predict
from kilnflow.core.predictors.cgcnn import PUCGCNN, TSDNN
from kilnflow.core.predictors.pu_cgnf import PUCGNF
from kilnflow.core.predictors.syncotrain import SynCoTrain

# The authors' programs, in CPU-s per 1000, on like structures and the same kind of processor. All read weights,
# and those of the two CGCNNs also read CIF files.
ORIGINALS = {"tsdnn": 233, "syncotrain": 6.7, "pu_cgcnn": 213, "pu_cgnf": 7.6}


def hundred_bags() -> PUCGCNN:
    """The first three over and over, which cost as much as 100 different ones."""
    model = PUCGCNN()
    model.files = [model.files[bag % 3] for bag in range(100)]
    return model


class RandomCGNF(PUCGNF):
    """Random weights of the published size: five layers of 450."""

    def _read_bags(self):
        rng, sizes = np.random.default_rng(0), {"0": (94, 450), **dict.fromkeys("1234", (450, 450)), "logit": (450,)}
        bag = {f"{layer}.weight": rng.normal(0, 0.05, size) for layer, size in sizes.items()}
        bag |= {f"{layer}.bias": np.zeros(size[1:]) for layer, size in sizes.items()}
        return ({name: array.astype(np.float32) for name, array in bag.items()} for _ in self.files)


def least_cpu(work: Callable[[], object], repeats: int = 2) -> float:
    def once() -> Cost:
        with timed() as cost:
            work()
        return cost

    return min(once().cpu for _ in range(repeats))


def random_formulas(count: int) -> list[str]:
    """Ternary oxides, nearly all different, in no standard order, and one in ten with brackets."""
    rng, metals = random.Random(0), [SYMBOLS[number] for number in range(11, 84)]

    def formula(index: int) -> str:
        (a, b), (i, j, k) = rng.sample(metals, 2), rng.choices(["", *range(2, 9)], k=3)
        return f"{a}{i}{b}{j}O{k}" if index % 10 else f"{a}{i}({b}{j}O{k}){rng.randint(2, 4)}"

    return list(map(formula, range(count)))


def structures(folder: Path, records: list[dict]) -> None:
    cifs = [record["cif"] for record in records if record.get("kind", "mp") == "mp"]
    for number in range(1000):
        (folder / f"{number}.cif").write_text(cifs[number % len(cifs)])
    crystals = [candidate.structures[0] for candidate in read_candidates(folder)]
    formulas = [crystal.formula for crystal in crystals]
    reading = least_cpu(lambda: list(read_candidates(folder)))
    report(f"reading 1000 CIFs of {np.mean(list(map(len, crystals))):.0f} atoms", f"{reading:.2f} CPU-s")

    def score(make: Callable, count: int) -> None:
        predict(make(), formulas[:count], crystals[:count])  # a new model each time, so that it reads its weights

    for make in (TSDNN, SynCoTrain, hundred_bags):
        score(make, 1)
        cpu, name = least_cpu(partial(score, make, 1000), 1 if make is hundred_bags else 3), make().name
        gains = [f"{seconds:.2f} CPU-s, {ORIGINALS[name] / seconds:.1f}x" for seconds in (cpu, cpu + reading)]
        report(f"{name}, 1000 structures; and with reading them", "; ".join(gains))


def compositions(folder: Path) -> None:
    texts, model = random_formulas(1_000_000), RandomCGNF()
    formulas = list(map(parse_formula, texts[:1000]))
    cpu = least_cpu(lambda: predict(model, formulas, []))
    report("pu_cgnf, 1000 formulas, 100 random bags in memory", f"{cpu:.2f} CPU-s, {ORIGINALS['pu_cgnf'] / cpu:.1f}x")

    (folder / "few.txt").write_text("\n".join(texts[:10]))
    (folder / "million.txt").write_text("\n".join(texts))
    (folder / "million.csv").write_text("\n".join(["formula", *texts]))
    for name, output in [("few.txt", "csv"), ("million.txt", "csv"), ("million.csv", "csv"), ("million.txt", "json")]:
        cost = command(KILNFLOW, "score", folder / name, "--models", "synthnn", "--format", output)
        report(f"kilnflow score {name} --models synthnn --format {output}", cost)


if __name__ == "__main__":
    os.environ |= {"KILNFLOW_CORES": "1", "KILNFLOW_DEVICE": "cpu"}
    with tempfile.TemporaryDirectory() as scratch:
        structures(Path(scratch), json.loads(Path(sys.argv[1]).read_text()))
        compositions(Path(scratch))
