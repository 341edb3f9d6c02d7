"""The positive and the unlabelled formulas of a PU run."""

from dataclasses import replace
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from ..downloads import git_blob_id
from ..errors import KilnflowError
from ..formula import Formula
from ..hashing import content_key
from ..predictors.cgcnn import PUCGCNN
from ..predictors.domains import BEYOND_PLUTONIUM
from ..predictors.pu_cgnf import ELEMENT_VECTORS
from .chat import PAPER_RECORDS, load_splits
from .lists import read_list

MIN_POSITIVES = 20

PAPER_POSITIVES = replace(
    ELEMENT_VECTORS, path="results/syn_scores_synthesizable.csv", git_blob="bdc9f5142f84bb196a206a3565d617388e6b70e2"
)
HYPOTHETICAL = replace(
    PUCGCNN.files[0],
    path="CLscore_prediction_results/MP_virtual_CLscore.csv",
    git_blob="8903678a995925b462997ea60f0310c8aeb11e88",
)


class Pool(NamedTuple):
    """Distinct formulas, in an order that does not depend on the lists'. The first so many are positive."""

    formulas: list[Formula]
    positives: int
    left_out: int  # for an element that has no vector
    digest: str


def load_pool(positives: str, unlabelled: str) -> Pool:
    """Each is a file or ``paper``. The paper's unlabelled are its N records and the hypothetical phases of MP."""
    known = PAPER_POSITIVES.fetch() if positives == "paper" else Path(positives)
    others = HYPOTHETICAL.fetch() if unlabelled == "paper" else Path(unlabelled)
    versions = tuple(git_blob_id(path.read_bytes()) for path in (known, others) if path.is_file())
    return _pool(known, others, unlabelled == "paper", versions)


@lru_cache(maxsize=1)
def _pool(positives_file: Path, unlabelled_file: Path, with_paper_negatives: bool, versions: tuple[str, ...]) -> Pool:
    known, others = set(read_list(positives_file)), set(read_list(unlabelled_file))
    if with_paper_negatives:
        for split in load_splits("paper")[:2]:
            others.update(compress(split.formulas, ~split.labels))
    positives, unlabelled = (
        sorted(formula for formula in each if BEYOND_PLUTONIUM.isdisjoint(formula.elements))
        for each in (known, others - known)
    )
    if min(len(positives), len(unlabelled)) < MIN_POSITIVES:
        raise KilnflowError(
            f"Training needs {MIN_POSITIVES} positive and {MIN_POSITIVES} other formulas at least; "
            f"the lists have {len(positives)} and {len(unlabelled)}."
        )
    left_out = len(known | others) - len(positives) - len(unlabelled)
    digest = content_key(versions, with_paper_negatives and PAPER_RECORDS.git_blob)
    return Pool(positives + unlabelled, len(positives), left_out, digest)
