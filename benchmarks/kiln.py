"""`kiln` on systems that it never saw: the main paper's 88.

    python benchmarks/kiln.py accuracy | speed | ranking --reference FILE

`ranking` screens some of those systems twice, at random and ranked, and counts the plausible materials.
"""

import argparse
import os
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import KILNFLOW, command, report, timed

from kilnflow.core.formula import Formula
from kilnflow.core.kiln.domain import known_ternary_systems
from kilnflow.core.reference import load_reference
from kilnflow.core.report.paper import published_findings
from kilnflow.core.report.statistics import roc_auc, with_interval
from kilnflow.core.training.metrics import accepted_share, calibration_error
from kilnflow.launch import api


def scores_of(formulas, arguments):
    rows = api.score([str(formula) for formula in formulas], arguments.model, arguments.reference)
    return np.array([row["score_kiln"] for row in rows], float)


def accuracy(arguments):
    paper, reference = published_findings().campaign, load_reference(arguments.reference)
    scores = scores_of(paper.formulas, arguments)
    report(f"of the paper's {len(scores)} materials, scored", np.isfinite(scores).sum())
    scores = np.nan_to_num(scores)  # one that is outside the domain counts as rejected
    report(
        "ROC AUC, and its 95 % interval over systems",
        np.round(with_interval(roc_auc(scores, paper.plausible), paper.systems), 4),
    )
    report(
        "mean score; share plausible; calibration error",
        *np.round([scores.mean(), paper.plausible.mean(), calibration_error(scores, paper.plausible)], 3),
    )
    known = [
        phase.formula
        for system in sorted(set(paper.systems))
        for phase in reference.phases_of(system)
        if phase.experimental
    ]
    report(
        f"accepted, of {len(known)} experimental phases",
        f"{accepted_share(np.nan_to_num(scores_of(known, arguments))):.1%}",
    )


def speed(arguments):
    """10,000 formulas as a screening has them, and then scattered over every system that the reference knows."""
    rng, systems = np.random.default_rng(arguments.seed), known_ternary_systems(load_reference(arguments.reference))
    ratios = list(product(range(1, 9), repeat=3))
    for label, chosen in {
        "100 systems": rng.choice(systems, 100).repeat(100),
        "any system": rng.choice(systems, 10_000),
    }.items():
        formulas = [
            Formula.from_amounts(dict(zip(system.split("-"), rng.choice(ratios).tolist(), strict=True)))
            for system in chosen
        ]
        with TemporaryDirectory() as folder:
            Path(folder, "list.txt").write_text("\n".join(map(str, formulas)))
            options = ["--models", arguments.model, "--reference", arguments.reference, "--format", "csv"]
            report(
                f"kilnflow score, 10,000 formulas in {label}",
                command(KILNFLOW, "score", f"{folder}/list.txt", *options),
            )


def ranking(arguments):
    systems = np.random.default_rng(arguments.seed).permutation(sorted(set(published_findings().campaign.systems)))
    chosen = systems[: arguments.systems]
    options = {"reference": arguments.reference, "models": [arguments.model], "seed": arguments.seed}
    api.fetch(arguments.reference, [arguments.model])
    scored, baseline = {}, None
    for rank, counts in ((None, [arguments.random]), (arguments.model, arguments.ranked)):
        with TemporaryDirectory() as folder:
            seconds = 0
            for count in counts:  # a longer list adds to the work of the shorter one
                with timed() as cost:
                    rows = api.screen(chosen, formulas=count, rank=rank, store=f"{folder}/a.db", **options)
                found, seconds = sum(row["verdict"] == "plausible" for row in rows), seconds + cost.cpu
                baseline = baseline or found / seconds
                report(
                    f"{count} {'ranked' if rank else 'at random'}: plausible; CPU-s; per CPU-hour; gain",
                    f"{found} of {len(rows)}; {seconds:.0f}; {3600 * found / seconds:.0f};",
                    f"{found / seconds / baseline:.2f}x",
                )
                scored |= {row["formula"]: (row["score_kiln"], row["verdict"] == "plausible") for row in rows}
    scores, plausible = map(np.array, zip(*scored.values(), strict=True))
    report("against our own verdicts on all those: calibration error", f"{calibration_error(scores, plausible, 5):.3f}")
    for low in np.arange(0, 1, 0.2):
        rows = (low <= scores) & (scores < low + 0.2)
        report(
            f"  {rows.sum()} scored from {low:.1f}: mean score; share plausible",
            f"{scores[rows].mean():.2f}; {plausible[rows].mean():.2f}",
        )


if __name__ == "__main__":
    os.environ["KILNFLOW_CORES"] = "1"
    parts = {part.__name__: part for part in (accuracy, speed, ranking)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--reference", default="paper")
    parser.add_argument("--model", default="kiln")
    parser.add_argument("--systems", type=int, default=20)
    parser.add_argument("--random", type=int, default=10, help="formulas per system")
    parser.add_argument("--ranked", type=int, nargs="+", default=[5, 10])
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
