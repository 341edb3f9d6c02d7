"""Training ``kin``: boosted trees on a formula's chemistry and on the labels of its kin."""

from dataclasses import dataclass

import numpy as np

from ..predictors.compositions import Table
from ..predictors.kin import EXAMPLES_FILE, TREES_FILE, Census, kin_features, kin_scores
from ..progress import track
from .chat import load_splits, locate, records_digest
from .run import Outcome, Recipe, Run
from .trees import grow_trees

FOLDS = 8
EXTRA_POSITIVE_WEIGHT = 1.6  # beyond balance; trees fit their few positives more closely than new ones


@dataclass
class KinTrees(Recipe):
    """``data`` is a folder of chat records, or ``paper``. Only its training split is learnt from."""

    kind = "kin"
    name: str = "kin"
    data: str = "paper"
    trees: int = 600

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("trees")
        self.data = locate(self.data)

    def data_digest(self) -> str:
        return records_digest(self.data)

    def conclude(self, run: Run) -> Outcome:
        splits = load_splits(self.data)
        table, labels = Table.of(splits.train.formulas), splits.train.labels
        # An example must not count among its own kin, so each fold takes the census of the others.
        folds = np.array_split(np.random.default_rng(self.seed).permutation(len(labels)), min(FOLDS, len(labels)))
        features = []
        for fold in track(folds, "kin"):
            others = np.setdiff1d(np.arange(len(labels)), fold)
            features.append(kin_features(table.take(fold), Census(table.take(others), labels[others])))
        trees = grow_trees(
            np.vstack(features),
            labels[np.concatenate(folds)],
            self.trees,
            self.seed,
            objective="binary",
            scale_pos_weight=EXTRA_POSITIVE_WEIGHT * (~labels).sum() / labels.sum(),
            num_leaves=63,
            min_data_in_leaf=40,
        )
        trees.save_model(run.model / TREES_FILE)
        np.savez_compressed(run.model / EXAMPLES_FILE, labels=labels, **table._asdict())
        census = Census(table, labels)
        metrics = splits.validate(lambda formulas: kin_scores(formulas, census, trees))
        elements = {element for formula in splits.train.formulas for element in formula.elements}
        return Outcome({"training_examples": len(labels), **metrics}, elements)
