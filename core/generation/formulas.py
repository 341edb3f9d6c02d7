"""Drawing new formulas for a chemical system (main paper, Methods)."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from math import gcd

import numpy as np

from ..errors import KilnflowError
from ..formula import Formula, chemsys
from ..hashing import seed_for
from ..reference import Reference

MAX_COEFFICIENT = 8
MAX_CELL_ATOMS = 25
MAX_RATIOS_TRIED = 200_000  # only systems of six or more elements have more


def is_smact_valid(formula: Formula) -> bool:
    """Charge neutrality and electronegativity order, with the oxidation states that the paper used."""
    from smact.screening import smact_validity

    with warnings.catch_warnings(action="ignore"):
        return bool(smact_validity(str(formula), oxidation_states_set="icsd24"))


def draw_formulas(
    elements: Sequence[str],
    reference: Reference,
    count: int = 50,
    seed: int = 0,
    max_coefficient: int = MAX_COEFFICIENT,
    max_atoms: int = MAX_CELL_ATOMS,
) -> list[Formula]:
    """Up to ``count`` SMACT-valid formulas that the reference lacks. A larger draw extends a smaller one."""
    known = {phase.formula for phase in reference.phases_of(chemsys(elements))}
    ratios = _shuffled_ratios(sorted(elements), min(max_coefficient, max_atoms), seed)
    pool = (formula for formula in ratios if formula.atoms <= max_atoms and formula not in known)
    return list(islice(filter(is_smact_valid, pool), count))


def _shuffled_ratios(elements: list[str], max_coefficient: int, seed: int) -> Iterator[Formula]:
    ratios = max_coefficient ** len(elements)
    if ratios >= 2**63:
        raise KilnflowError(f"{chemsys(elements)}: coefficients up to {max_coefficient} give too many formulas.")
    rng = np.random.default_rng(seed_for(seed, chemsys(elements)))
    order = rng.choice(ratios, min(ratios, MAX_RATIOS_TRIED), replace=False)
    for counts in (np.transpose(np.unravel_index(order, [max_coefficient] * len(elements))) + 1).tolist():
        if gcd(*counts) == 1:
            yield Formula.from_amounts(dict(zip(elements, counts, strict=True)))
