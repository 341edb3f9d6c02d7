"""What a trained model costs per formula, on the LLM paper's validation split and one core.

    python benchmarks/trained.py FOLDER [--count N]

A language model is also timed beside plain batched forward passes of the same network.
"""

import argparse
import os

import numpy as np
from common import report, timed

from kilnflow.core.iterables import chunks
from kilnflow.core.predictors import load_predictor
from kilnflow.core.predictors.llm import LLM
from kilnflow.core.training.chat import load_splits


def plain_scores(model, formulas, **options):
    """Whole prompts, 64 at a time in the order given, padded on the left."""
    import torch

    scores = []
    for prompts in chunks(model.prompts(formulas), 64):
        batch = model.tokenizer.pad({"input_ids": prompts}, padding_side="left", return_tensors="pt").to(model.device)
        with torch.no_grad():
            scores += model.margin(model.network(**batch, **options).logits[:, -1].float()).sigmoid().tolist()
    return np.array(scores)


def main(arguments):
    os.environ["KILNFLOW_CORES"] = "1"
    predictor = load_predictor(arguments.folder)
    known = [formula for formula in load_splits("paper").valid.formulas if not predictor.outside_domain(formula)]
    count = arguments.count or (192 if isinstance(predictor, LLM) else len(known))
    formulas = [known[row] for row in np.random.default_rng(0).permutation(len(known))[:count]]
    with timed() as loading:
        predictor.predict(formulas[:1], [])
    with timed() as ours:
        scores = predictor.predict(formulas, [])
    report(f"loading; {count} formulas; CPU-ms each", f"{loading}; {ours}; {1000 * ours.cpu / count:.3f}")
    if isinstance(predictor, LLM):
        for label, options in {"plain": {}, "plain, with the last logits only": {"logits_to_keep": 1}}.items():
            with timed() as plain:
                difference = abs(plain_scores(predictor.model, formulas, **options) - scores).max()
            report(f"{label}; speed-up; difference", f"{plain}; {plain.wall / ours.wall:.2f}x; {difference:.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--count", type=int)
    main(parser.parse_args())
