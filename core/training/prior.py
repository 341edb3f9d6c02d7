"""How many of the unlabelled are hidden positives."""

import numpy as np

CONFIDENCE = 0.9


def class_prior(positive_scores: np.ndarray, unlabelled_scores: np.ndarray) -> float:
    """The best-bin estimate (Garg et al., 2021), from the scores of examples that the model never saw.

    Above a high enough score nearly everything is positive, so there the share of the unlabelled over the share
    of the positives is the prior. Of all cuts, the one whose ratio has the lowest upper bound is taken.
    """
    cuts = np.sort(positive_scores)
    positives = 1 - cuts.searchsorted(cuts) / len(cuts)
    unlabelled = 1 - np.sort(unlabelled_scores).searchsorted(cuts) / len(unlabelled_scores)
    slack = sum(np.sqrt(np.log(4 / (1 - CONFIDENCE)) / (2 * len(each))) for each in (cuts, unlabelled_scores))
    best = np.argmin((unlabelled + slack) / positives)
    return float(unlabelled[best] / positives[best])
