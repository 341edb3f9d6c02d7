"""Positive-unlabelled learning by transductive bagging, and the reliable negatives that it leaves (LLM paper)."""

import csv
import math
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path

import numpy as np
from scipy.stats import entropy

from ..device import has_bfloat16, resolve_device
from ..errors import KilnflowError
from ..files import atomic_path
from ..formula import Formula
from ..hashing import seed_for
from ..iterables import chunks
from ..predictors.backends import current_backend
from ..predictors.compositions import atomic_fractions
from ..predictors.pu_cgnf import ELEMENT_VECTORS, bag_file, element_vectors, perceptron_scores
from .chat import locate, write_records
from .checkpoints import resumable_steps
from .metrics import accepted_share
from .pool import Pool, load_pool
from .prior import class_prior
from .run import Outcome, Recipe, Run

PAPER_THRESHOLD = 0.741  # of the published ensemble's scores
HELD_OUT_SHARE = 0.2  # of the positives; no bag sees them
VALIDATION_SHARE = 0.1  # of the chat records
HIGH_ENTROPY = 1.5  # ideal entropy of mixing, in k per atom


@dataclass
class PUBagging(Recipe):
    """``positives`` and ``unlabelled`` are files of formulas, or ``paper``."""

    kind = "pu"
    name: str = "pu_retrained"
    positives: str = "paper"
    unlabelled: str = "paper"
    bags: int = 100
    bags_per_job: int = 10  # they are trained together
    layers: int = 5
    width: int = 450
    epochs: int = 30
    batch_size: int = 256
    learning_rate: float = 1e-3
    threshold: float | None = None  # of a likely hidden positive; by default, from the class prior

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("bags", "bags_per_job", "layers", "width", "epochs", "batch_size", "learning_rate")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise KilnflowError(f"A threshold lies between 0 and 1, which {self.threshold:g} does not.")
        self.positives, self.unlabelled = locate(self.positives), locate(self.unlabelled)

    @property
    def parts(self) -> int:
        return math.ceil(self.bags / self.bags_per_job)

    def fetch(self) -> None:
        ELEMENT_VECTORS.fetch()

    def data_digest(self) -> str:
        return load_pool(self.positives, self.unlabelled).digest

    def train_part(self, part: int, run: Run) -> None:
        """Train some bags, and score every formula with each bag that did not draw it."""
        import torch

        from .bags import Bags

        if (scores_file := _scores_file(run, part)).exists():
            return
        pool, device = load_pool(self.positives, self.unlabelled), resolve_device()
        numbers = range(self.bags)[part * self.bags_per_job :][: self.bags_per_job]
        draws = np.array([self._draw(pool, bag) for bag in numbers])
        vectors = element_vectors()
        embedded = [atomic_fractions(some) @ vectors for some in chunks(pool.formulas, 2**14)]
        inputs = torch.from_numpy(np.concatenate(embedded, dtype=np.float32)).to(device)

        bags = Bags(len(numbers), [vectors.shape[1], *[self.width] * self.layers], self._rng(f"part {part}")).to(device)
        optimizer = torch.optim.Adam(bags.parameters(), self.learning_rate, fused=True)
        mixed_precision = torch.autocast(inputs.device.type, torch.bfloat16, enabled=has_bfloat16(device))
        label = f"bags {numbers[0] + 1} to {numbers[-1] + 1}"
        for epoch in resumable_steps(self.epochs, optimizer, run.scratch / f"part_{part}.pt", label):
            rng = self._rng(f"part {part}, epoch {epoch}")
            noise, losses = torch.Generator(device).manual_seed(int(rng.integers(2**32))), []
            for rows in torch.from_numpy(rng.permuted(draws, axis=1)).to(device).split(self.batch_size, dim=1):
                optimizer.zero_grad()
                with mixed_precision:
                    losses.append(bags.loss(inputs[rows], (rows < pool.positives).float(), noise))
                losses[-1].backward()
                optimizer.step()
            run.report(f"{label}, epoch {epoch + 1}", {"loss": torch.stack(losses).mean().item() / len(numbers)})

        exported, backend = [bags.export(index, vectors) for index in range(len(numbers))], current_backend()
        for number, weights in zip(numbers, exported, strict=True):
            with atomic_path(bag_file(run.model, number)) as partial:
                np.savez(partial, **weights)
        adopted = [{name: backend.adopt(array) for name, array in weights.items()} for weights in exported]
        scores = perceptron_scores(pool.formulas, adopted, backend)
        np.put_along_axis(scores, draws.T, np.nan, axis=0)
        with atomic_path(scores_file) as partial:
            np.save(partial, [np.nansum(scores, axis=1), np.isfinite(scores).sum(axis=1)])

    def conclude(self, run: Run) -> Outcome:
        pool = load_pool(self.positives, self.unlabelled)
        totals, votes = np.sum([np.load(_scores_file(run, part)) for part in range(self.parts)], axis=0)
        scores = totals / np.where(votes, votes, np.nan)
        positive = np.arange(len(scores)) < pool.positives
        held_out, unlabelled = scores[positive & (votes > 0)], scores[~positive & (votes > 0)]
        prior = class_prior(held_out, unlabelled)
        threshold = self.threshold or float(np.quantile(unlabelled, 1 - prior))
        reliable = ~positive & (scores <= threshold)

        with (run.model / "unlabelled.csv").open("w", newline="") as stream:
            rows = zip(pool.formulas, np.where(votes, scores.round(6), None), votes.astype(int), reliable, strict=True)
            header = ("formula", "out_of_bag_score", "bags", "reliable_negative")
            csv.writer(stream).writerows(chain([header], compress(rows, ~positive)))
        self._write_records(
            run.model / "chat", list(compress(zip(pool.formulas, positive, strict=True), positive | reliable))
        )
        metrics = {
            "bags": self.bags,
            "positives": pool.positives,
            "unlabelled": int((~positive).sum()),
            "left_out": pool.left_out,
            "tpr": accepted_share(held_out),
            "unlabelled_accepted": accepted_share(unlabelled),
            "class_prior": prior,
            "threshold": threshold,
            "hidden_positives": int((unlabelled > threshold).sum()),
            "reliable_negatives": int(reliable.sum()),
            "never_out_of_bag": int((~positive & (votes == 0)).sum()),
        }
        return Outcome(metrics, {element for formula in pool.formulas for element in formula.elements})

    def _draw(self, pool: Pool, bag: int) -> np.ndarray:
        """A bag's rows: the training positives, and as many unlabelled, but never over half of those."""
        positives = self._rng("held out").permutation(pool.positives)[round(HELD_OUT_SHARE * pool.positives) :]
        rng, unlabelled = self._rng(f"bag {bag}"), len(pool.formulas) - pool.positives
        drawn = pool.positives + rng.choice(unlabelled, min(len(positives), unlabelled // 2), replace=False)
        return np.concatenate([positives, np.resize(drawn, len(positives))])

    def _write_records(self, folder: Path, examples: list[tuple[Formula, bool]]) -> None:
        shuffled = [examples[row] for row in self._rng("records").permutation(len(examples))]
        train, valid = (
            shuffled[round(VALIDATION_SHARE * len(examples)) :],
            shuffled[: round(VALIDATION_SHARE * len(examples))],
        )
        mixed = [(formula, label) for formula, label in valid if label and entropy(formula.counts) >= HIGH_ENTROPY]
        write_records(folder, (train, valid, mixed))

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(seed_for(self.seed, purpose))


def _scores_file(run: Run, part: int) -> Path:
    return run.scratch / f"scores_{part}.npy"
