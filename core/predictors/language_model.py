"""A chat model in four bits, asked for one token. Training and scoring share this."""

from collections.abc import Sequence
from datetime import date
from os.path import commonprefix
from pathlib import Path
from typing import Any

import numpy as np
import torch
from bitsandbytes.nn import Linear4bit
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig, DynamicCache

from ..device import has_bfloat16
from ..errors import KilnflowError
from ..formula import Formula
from ..iterables import chunks
from ..progress import track
from .prompts import conversation, spelling

MAX_TOKENS = 180
_PLACEHOLDER = "FORMULA"
_TODAY = date(2025, 11, 1)  # some templates tell the model the date, on which no score may depend

Tokens = list[int]


class LanguageModel:
    def __init__(self, base: Path, device: str) -> None:
        precision = torch.bfloat16 if device != "cpu" and has_bfloat16(device) else torch.float32
        four_bits = BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=precision,
        )
        self.device, self.tokenizer = device, AutoTokenizer.from_pretrained(base)
        self._template, self.answers = self._read_template(base)
        self._spellings = [
            sorted({self._encode([lead + answer])[0][-1] for lead in ("", " ", "\n")}) for answer in "NP"
        ]
        self.network: Any = AutoModelForCausalLM.from_pretrained(
            base, quantization_config=four_bits, dtype=precision, device_map={"": device}
        )
        # On a CPU with AVX-512 BF16, bitsandbytes would switch to a kernel through which no gradient flows.
        for layer in self.network.modules():
            if isinstance(layer, Linear4bit):
                layer.support_avx512bf16_for_cpu = False

    def prompts(self, formulas: Sequence[Formula]) -> list[Tokens]:
        """Each formula's record up to its answer."""
        records = self._encode([self._template.replace(_PLACEHOLDER, spelling(formula)) for formula in formulas])
        return [record[:-1][-MAX_TOKENS:] for record in records]

    def next_logits(self, prompts: Sequence[Tokens]) -> torch.Tensor:
        """Prompts × vocabulary. What the prompts begin with in common goes through the network once."""
        shared = min(len(commonprefix(prompts)), min(map(len, prompts)) - 1)  # noqa: RUF071
        cache = DynamicCache(config=self.network.config)
        if shared:
            self.network(
                input_ids=self._tensor([prompts[0][:shared]]), past_key_values=cache, use_cache=True, logits_to_keep=1
            )
            cache.batch_repeat_interleave(len(prompts))
        # Padding follows a prompt's end, so the causal mask hides it.
        longest = max(map(len, prompts))
        tails = self._tensor([prompt[shared:] + [0] * (longest - len(prompt)) for prompt in prompts])
        ends, which = self._tensor([len(prompt) - shared - 1 for prompt in prompts]).unique(return_inverse=True)
        logits = self.network(input_ids=tails, past_key_values=cache, use_cache=True, logits_to_keep=ends).logits
        return logits[torch.arange(len(prompts)), which].float()

    def margin(self, logits: torch.Tensor) -> torch.Tensor:
        """The log-odds of P against N, however either is spelt."""
        negative, positive = (logits[:, tokens].logsumexp(dim=1) for tokens in self._spellings)
        return positive - negative

    @torch.no_grad()
    def scores(self, formulas: Sequence[Formula]) -> np.ndarray:
        """Prompts of one length are batched together, so that little is padding."""
        prompts, size = self.prompts(formulas), 64 if self.device == "cpu" else 256
        order = sorted(range(len(prompts)), key=lambda row: (len(prompts[row]), prompts[row]))
        scores = np.empty(len(prompts))
        for rows in track(list(chunks(order, size)), "language model"):
            scores[rows] = self.margin(self.next_logits([prompts[row] for row in rows])).double().sigmoid().cpu()
        return scores

    def _read_template(self, base: Path) -> tuple[str, list[int]]:
        """A record up to and including its answer P, and the tokens of the answers N and P."""
        if not self.tokenizer.chat_template:
            raise KilnflowError(f"{base} has no chat template. Choose an instruction-tuned model.")
        record = self.tokenizer.apply_chat_template(
            conversation(_PLACEHOLDER, "ANSWER"), tokenize=False, enable_thinking=False, strftime_now=_TODAY.strftime
        )
        opening = str(record).rpartition("ANSWER")[0]
        negative, positive = self._encode([opening + "N", opening + "P"])
        if negative[:-1] != positive[:-1] or negative[-1] == positive[-1]:
            raise KilnflowError(f"In the chat template of {base}, P and N are not one token each.")
        return opening + "P", [negative[-1], positive[-1]]

    def _encode(self, texts: list[str]) -> list[Tokens]:
        return self.tokenizer(texts, add_special_tokens=False)["input_ids"]

    def _tensor(self, tokens: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(tokens, device=self.device)
