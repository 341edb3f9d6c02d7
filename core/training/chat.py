"""Labelled formulas as the chat records of the LLM paper, one JSON object a line."""

import json
import re
import tarfile
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..downloads import PinnedFile
from ..errors import KilnflowError
from ..formula import Formula
from ..hashing import content_key
from ..io.text import decode, read_text
from ..predictors.prompts import QUESTION, conversation, spelling
from .lists import parse_listed
from .metrics import accepted_share, rates

PAPER_RECORDS = PinnedFile(
    "evenfarther/Sythesiability_prediction_local_llms",
    "0c0c6e27a120dc78c6d6dacde2aebfe3a7486575",
    "data.tar.gz",
    "64b3db0588b92769f7a36ed6d79fb0b188865fae",
)
FILES = ("train_llm_pn.jsonl", "valid_llm_pn.jsonl", "valid_hem_only_llm_pn.jsonl")  # in the order of `Splits`

_QUESTION = re.compile(re.escape(QUESTION).replace(r"\{\}", "(.+)"))


class Examples(NamedTuple):
    formulas: list[Formula]
    labels: np.ndarray  # true for P
    has_decimals: np.ndarray  # as the record spelt it

    def take(self, rows: np.ndarray) -> "Examples":
        return Examples([self.formulas[row] for row in rows], self.labels[rows], self.has_decimals[rows])

    def sample(self, per_class: int | None, rng: np.random.Generator) -> "Examples":
        """At most so many of each class."""
        classes = [rng.permutation(np.flatnonzero(self.labels == label))[:per_class] for label in (True, False)]
        return self.take(np.sort(np.concatenate(classes)))


class Splits(NamedTuple):
    train: Examples
    valid: Examples
    high_entropy: Examples  # positives of ``valid``

    def validate(self, score: Callable[[Sequence[Formula]], np.ndarray]) -> dict[str, float | None]:
        """A model's figures. Those without decimal amounts come too, since only the paper's positives have any."""
        scores, labels, whole = score(self.valid.formulas), self.valid.labels, ~self.valid.has_decimals
        high_entropy = accepted_share(score(self.high_entropy.formulas)) if self.high_entropy.formulas else None
        return {
            **rates(scores, labels),
            **rates(scores[whole], labels[whole], "_without_decimals"),
            "tpr_high_entropy": high_entropy,
            "validation_examples": len(labels),
        }


def locate(source: str | Path) -> str:
    """A source of data as a worker in another folder must name it."""
    return "paper" if source == "paper" else str(Path(source).expanduser().absolute())


def records_digest(source: str) -> str:
    """Check the records of `load_splits`, and return a hash of them."""
    load_splits(source)
    return PAPER_RECORDS.git_blob if source == "paper" else content_key(_folder_texts(source))


def load_splits(source: str) -> Splits:
    """The LLM paper's records, or those of a folder that holds `FILES`. The last of them may be absent."""
    return _paper_splits(PAPER_RECORDS.fetch()) if source == "paper" else _splits(_folder_texts(source))


def write_records(folder: Path, splits: Iterable[Iterable[tuple[Formula, bool]]]) -> None:
    folder.mkdir(exist_ok=True)
    for name, examples in zip(FILES, splits, strict=True):
        with (folder / name).open("w", encoding="utf-8") as stream:
            for formula, label in examples:
                print(json.dumps({"messages": conversation(spelling(formula), "P" if label else "N")}), file=stream)


@lru_cache(maxsize=1)
def _paper_splits(archive: Path) -> Splits:
    with tarfile.open(archive) as tar:
        contents = {Path(member.name).name: file.read() for member in tar if (file := tar.extractfile(member))}
    return _splits([decode(contents[name]) for name in FILES])


def _folder_texts(source: str) -> list[str]:
    paths = [Path(source, name) for name in FILES]
    if missing := [path.name for path in paths[:2] if not path.is_file()]:
        raise KilnflowError(f"{source} is not a folder of chat records: it has no {missing[0]}.")
    return [read_text(path) if path.is_file() else "" for path in paths]


def _splits(texts: list[str]) -> Splits:
    splits = Splits(*map(_examples, texts, FILES))
    for examples, name in zip(splits[:2], FILES, strict=False):
        if len(set(examples.labels)) < 2:
            raise KilnflowError(f"{name} needs both P and N records.")
    return splits


def _examples(text: str, name: str) -> Examples:
    spellings, labels = [], []
    for number, line in enumerate(text.splitlines(), start=1):
        if line.strip():
            try:
                *_, question, answer = json.loads(line)["messages"]
                (spelt,) = _QUESTION.findall(question["content"])
                labels.append({"P": True, "N": False}[answer["content"].strip().upper()])
                spellings.append(spelt)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise KilnflowError(
                    f'{name}, line {number}: "messages" must end with "{QUESTION.format("FORMULA")}" and then P or N.'
                ) from None
    decimals = np.array(["." in spelt for spelt in spellings], bool)
    return Examples(parse_listed(spellings, name), np.array(labels, bool), decimals)
