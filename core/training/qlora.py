"""Fine-tuning a chat model to answer P or N, by QLoRA with a focal loss (LLM paper)."""

import json
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..device import resolve_device
from ..files import atomic_path
from ..hashing import content_key, seed_for
from ..iterables import chunks
from ..predictors.llm import fetch_model, locate_model, model_version
from .chat import Splits, load_splits, locate, records_digest
from .checkpoints import resumable_steps
from .run import Outcome, Recipe, Run

if TYPE_CHECKING:
    from torch import Tensor

    from ..predictors.language_model import LanguageModel

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
WARM_UP_SHARE = 0.06
MAX_GRADIENT_NORM = 1.0
_OUTCOME = "outcome.json"


@dataclass
class QLoRA(Recipe):
    """``base`` is a preset, a name on the hub or a folder. ``data`` is a folder of chat records, or ``paper``."""

    kind = "llm"
    name: str = "llm"
    base: str = "qwen3-14b"
    data: str = "paper"
    epochs: int = 10
    batch_size: int = 64
    accumulation: int = 20  # batches per step
    learning_rate: float = 2e-4
    rank: int = 64
    alpha: int = 128
    focal_gamma: float = 2.0
    positive_weight: float = 7.5  # a negative's is 1
    train_per_class: int | None = None  # a sample, in place of the whole split
    valid_per_class: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("epochs", "batch_size", "accumulation", "learning_rate", "rank", "alpha")
        self.require_positive("positive_weight", "train_per_class", "valid_per_class")
        self.base, self.data = locate_model(self.base), locate(self.data)

    @property
    def parts(self) -> int:
        return 1

    def fetch(self) -> None:
        fetch_model(self.base)

    def data_digest(self) -> str:
        return content_key(records_digest(self.data), model_version(self.base, fetch_model(self.base, download=False)))

    def splits(self) -> Splits:
        sizes = (self.train_per_class, self.valid_per_class, self.valid_per_class)
        return Splits(
            *(
                s.sample(size, np.random.default_rng(self.seed))
                for s, size in zip(load_splits(self.data), sizes, strict=True)
            )
        )

    def train_part(self, part: int, run: Run) -> None:
        if (run.scratch / _OUTCOME).exists():
            return
        import torch

        model, splits = self._adapted_model(), self.splits()
        prompts, labels = model.prompts(splits.train.formulas), torch.tensor(splits.train.labels, device=model.device)
        trained = [parameter for parameter in model.network.parameters() if parameter.requires_grad]
        optimizer = torch.optim.AdamW(trained, weight_decay=0.01 if self._is_gpt_oss else 0, fused=True)
        per_step = self.batch_size * self.accumulation
        per_epoch, metrics = math.ceil(len(prompts) / per_step), None
        for step in resumable_steps(self.epochs * per_epoch, optimizer, run.scratch / "checkpoint.pt", "steps"):
            epoch, place = divmod(step, per_epoch)
            order = np.random.default_rng(seed_for(self.seed, f"epoch {epoch}")).permutation(len(prompts))
            rows = sorted(order[place * per_step :][:per_step].tolist(), key=lambda row: len(prompts[row]))
            optimizer.zero_grad()
            for batch in chunks(rows, self.batch_size):
                logits = model.next_logits([prompts[row] for row in batch])
                (self.focal_losses(logits, labels[batch], model.answers).sum() / len(rows)).backward()
            torch.nn.utils.clip_grad_norm_(trained, MAX_GRADIENT_NORM)
            optimizer.param_groups[0]["lr"] = self.rate_at(step, self.epochs * per_epoch)
            optimizer.step()
            if place + 1 == per_epoch:
                metrics = splits.validate(model.scores)
                run.report(f"epoch {epoch + 1}", metrics)

        model.network.save_pretrained(run.model, save_embedding_layers=False)
        (run.model / "README.md").unlink()  # an empty model card
        elements = sorted({element for formula in splits.train.formulas for element in formula.elements})
        outcome = Outcome({"training_examples": len(prompts), **(metrics or splits.validate(model.scores))}, elements)
        with atomic_path(run.scratch / _OUTCOME) as partial:
            partial.write_text(json.dumps(outcome))

    def conclude(self, run: Run) -> Outcome:
        return Outcome(*json.loads((run.scratch / _OUTCOME).read_text()))

    def focal_losses(self, logits: "Tensor", labels: "Tensor", answers: list[int]) -> "Tensor":
        """α (1 − p)^γ (−ln p) for each record, where p is its answer's probability in the whole vocabulary."""
        negative, positive = logits.log_softmax(dim=1)[:, answers].T
        log_p = positive.where(labels, negative)
        weights = 1 + (self.positive_weight - 1) * labels
        return -weights * (-log_p.expm1()).clamp(min=1e-12) ** self.focal_gamma * log_p

    def rate_at(self, step: int, steps: int) -> float:
        """A linear warm-up and then a linear decay or, for gpt-oss, a cosine."""
        warm_up = math.ceil(WARM_UP_SHARE * steps)
        if step < warm_up:
            return self.learning_rate * (step + 1) / warm_up
        done = (step - warm_up) / (steps - warm_up)
        return self.learning_rate * ((1 + math.cos(math.pi * done)) / 2 if self._is_gpt_oss else 1 - done)

    @property
    def _is_gpt_oss(self) -> bool:
        return "gpt-oss" in self.base.lower()

    def _adapted_model(self) -> "LanguageModel":
        base = fetch_model(self.base, download=False)
        import torch
        from peft import LoraConfig, get_peft_model

        from ..predictors.language_model import LanguageModel

        model = LanguageModel(base, resolve_device())
        model.network.name_or_path = self.base  # the adapter records this as its base
        torch.manual_seed(self.seed)
        lora = LoraConfig(r=self.rank, lora_alpha=self.alpha, target_modules=PROJECTIONS, task_type="CAUSAL_LM")
        model.network = get_peft_model(model.network, lora)
        return model
