"""``kin``: trees on a formula's chemistry, and on what became of its kin among the training examples.

Two formulas are kin if they agree once some detail is ignored: the amounts, say, or which element sits in one place.
Each such outline is hashed as a sum over its elements, so that a million are looked up at once.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from ..crystal import Crystal
from ..formula import Formula
from ..iterables import chunks
from ..parallel import thread_map
from .compositions import PROPERTIES, WIDTH, Table, chemistry_features, element_properties
from .trained import TrainedModel

if TYPE_CHECKING:
    from lightgbm import Booster

TREES_FILE, EXAMPLES_FILE = "trees.txt", "examples.npz"
BATCH = 512


def outlines(table: Table) -> Iterator[np.ndarray]:
    """For each kind of kinship, the hashes of each formula's outlines, one to a column. Zero is no outline."""
    numbers, counts = table
    present = numbers > 0
    groups = element_properties()[numbers, PROPERTIES.index("group")].astype(np.int64)
    ones = np.ones_like(counts)

    def terms(what: np.ndarray, amount: np.ndarray) -> np.ndarray:
        return _scramble(what + 256 * amount) * present

    def whole(parts: np.ndarray) -> np.ndarray:
        return parts.sum(axis=1, keepdims=True)

    def one_changed(parts: np.ndarray, changed: np.ndarray) -> np.ndarray:
        return ((whole(parts) - parts + changed) * present)[:, :WIDTH]

    def pairs(parts: np.ndarray, rest: np.ndarray | int) -> np.ndarray:
        a, b = np.transpose(list(combinations(range(WIDTH), 2)))
        return (parts[:, a] + parts[:, b] + rest) * present[:, b]

    exact, element, amount = terms(numbers, counts), terms(numbers, ones), terms(0 * ones, counts)
    family = terms(groups + 128, counts)
    yield whole(element)  # the same system
    yield whole(amount)  # the same amounts
    yield whole(family)  # the same amounts of elements of the same groups
    yield whole(terms(groups + 128, ones))  # a system of the same groups
    yield one_changed(exact, amount)  # one element replaced
    yield one_changed(exact, family)  # ... by another of its group
    yield one_changed(element, 0 * element)  # the same system but for one element
    yield one_changed(amount, exact)  # the same amounts, with one element in the same place
    yield one_changed(family, exact)  # ... and the others from the same groups
    yield pairs(exact - amount, whole(amount))  # the same amounts, with two elements in the same places
    yield pairs(element, 0)  # a pair of its elements


def _scramble(values: np.ndarray) -> np.ndarray:
    mixed = values.astype(np.uint64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(29)
    return mixed


class Census:
    """How many positive and negative examples have each outline."""

    def __init__(self, examples: Table, labels: np.ndarray) -> None:
        self._tallies = []
        for hashes in outlines(examples):
            rows, _ = used = np.nonzero(hashes)
            known, which = np.unique(hashes[used], return_inverse=True)
            self._tallies.append((known, np.bincount(which, labels[rows]), np.bincount(which, ~labels[rows])))

    def features(self, table: Table) -> np.ndarray:
        columns = []
        for hashes, (known, positives, negatives) in zip(outlines(table), self._tallies, strict=True):
            used = hashes != 0
            at = known.searchsorted(hashes[used]).clip(max=len(known) - 1)
            found = known[at] == hashes[used]
            good, bad = np.zeros(hashes.shape), np.zeros(hashes.shape)
            good[used], bad[used] = positives[at] * found, negatives[at] * found
            odds = np.log((good + 0.2) / (bad + 1))
            columns += [good.sum(axis=1), bad.sum(axis=1), (odds * used).sum(axis=1) / used.sum(axis=1).clip(1)]
            if hashes.shape[1] > 1:
                columns += [np.where(used, odds, 99).min(axis=1), np.where(used, odds, -99).max(axis=1)]
                columns += [np.where(used, good, 1e9).min(axis=1)]
        return np.column_stack(columns).astype(np.float32)


def kin_features(table: Table, census: Census) -> np.ndarray:
    return np.hstack([chemistry_features(table), census.features(table)])


def kin_scores(formulas: Sequence[Formula], census: Census, trees: "Booster") -> np.ndarray:
    def score(batch: Sequence[Formula]) -> np.ndarray:
        return np.asarray(trees.predict(kin_features(Table.of(batch), census), num_threads=1))

    return np.concatenate(list(thread_map(score, chunks(formulas, BATCH))))


class Kin(TrainedModel):
    def predict(self, formulas: Sequence[Formula], structures: Sequence[Crystal]) -> np.ndarray:
        return kin_scores(formulas, *self._loaded)

    @cached_property
    def _loaded(self) -> tuple[Census, "Booster"]:
        from lightgbm import Booster

        with np.load(self.folder / EXAMPLES_FILE) as examples:
            census = Census(Table(examples["numbers"], examples["counts"]), examples["labels"])
        return census, Booster(model_file=self.folder / TREES_FILE)
