"""The LLM paper's conversation. Its wording is the one on which that paper's adapters were trained."""

import warnings

from pymatgen.core import Composition

from ..formula import Formula

SYSTEM_MESSAGE = (
    "You are a materials science assistant. Given a chemical composition, answer only with 'P' "
    "(synthesizable/positive) or 'N' (non-synthesizable/negative)."
)
QUESTION = "Is the material {} likely synthesizable? Answer with P (positive) or N (negative)."


def spelling(formula: Formula) -> str:
    """pymatgen's, with its brackets, as in the paper's records."""
    with warnings.catch_warnings(action="ignore"):  # a noble gas has no electronegativity
        return Composition(formula.amounts).reduced_formula


def conversation(spelt: str, answer: str) -> list[dict[str, str]]:
    contents = {"system": SYSTEM_MESSAGE, "user": QUESTION.format(spelt), "assistant": answer}
    return [{"role": role, "content": content} for role, content in contents.items()]
