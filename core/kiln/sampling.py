"""Which new formulas are worth the price of a label from the pipeline."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice

import numpy as np

from ..formula import Formula, chemsys
from ..generation.formulas import draw_formulas
from ..hashing import seed_for
from ..iterables import chunks
from ..reference import Reference
from .domain import HALOGENS, is_kiln_system
from .imagined import competing_mixture, imagined_gamma

QUATERNARY_SHARE = 0.1  # of the oxides
OXIDES_PER_HALIDE = 15
MAX_SYSTEM_WEIGHT = 4  # a system is drawn in proportion to its experimental phases, up to this many
HOPELESS_GAMMA = 0.13  # eV/atom, for a material on the hull; its label could hardly be a surprise
HOPELESS_SHARE = 0.15  # of such formulas are labelled all the same


def formulas_to_label(reference: Reference, held_out: Collection[str], seed: int) -> Iterator[Formula]:
    """Formulas as `screen` draws them, in systems that chemists have worked in, other than the ``held_out`` ones."""
    systems = [s for s in reference.systems if is_kiln_system(s) and chemsys(s) not in held_out]
    oxides = _draws([s for s in systems if HALOGENS.isdisjoint(s)], reference, seed)
    halides = _draws([s for s in systems if not HALOGENS.isdisjoint(s)], reference, seed)
    for some in chunks(oxides, OXIDES_PER_HALIDE):
        yield from chain(some, islice(halides, 1))


def _draws(systems: list[tuple[str, ...]], reference: Reference, seed: int) -> Iterator[Formula]:
    made = [sum(bool(phase.experimental) for phase in reference.phases_of(chemsys(s))) for s in systems]
    weights = np.minimum(made, MAX_SYSTEM_WEIGHT).astype(float)
    ternary = np.array([len(system) == 3 for system in systems], bool)
    if weights[~ternary].any():
        odds = QUATERNARY_SHARE / (1 - QUATERNARY_SHARE)
        weights[~ternary] *= odds * weights[ternary].sum() / weights[~ternary].sum()

    rng, visits = np.random.default_rng(seed_for(seed, "kiln")), Counter[int]()
    while weights.any():
        index = int(rng.choice(len(systems), p=weights / weights.sum()))
        visits[index] += 1
        drawn = draw_formulas(systems[index], reference, visits[index], seed)
        if len(drawn) < visits[index] or not all(map(reference.phases_of, systems[index])):
            weights[index] = 0
            continue
        energy, volume, _ = competing_mixture(drawn[-1], reference)
        if rng.random() < HOPELESS_SHARE or imagined_gamma(drawn[-1], energy, volume, reference) < HOPELESS_GAMMA:
            yield drawn[-1]
