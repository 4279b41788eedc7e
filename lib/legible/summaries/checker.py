"""The checker: how likely a rewrite is to be true, and how much of its sentence it keeps."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from scipy.special import expit
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from transformers import AutoModelForSequenceClassification

from legible.metrics.consistency import label_place
from legible.metrics.wording import invented_words, plain_words
from legible.models.batches import over_texts
from legible.models.device import choose_precision
from legible.models.linear import pack
from legible.models.loading import load_model, load_tokenizer
from legible.summaries.compose import Version
from legible.summaries.rewriter import Rewrite
from legible.text import fre_or_nan

CHECKER = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli@b3546ea6b0346eb6f8d5d68b13c7dc6d0376b3d7"
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


def chance_true(log_p: float, entailed: float, lost: float) -> float:
    """`log_p` is the rewriter's, `entailed` is an entailment model's log odds, and `lost` is a share of words."""
    return float(expit(1.49 + 0.162 * log_p + 0.379 * entailed - 2.17 * lost))


def share_lost(rewrite: str, sentence: str) -> float:
    """The share of the sentence's content words, by their first five letters, that the rewrite lacks."""
    before, after = (
        {word[:5] for word in plain_words(text) if word not in ENGLISH_STOP_WORDS}
        for text in (sentence, rewrite)
    )
    return len(before - after) / max(1, len(before))


def is_usable(rewrite: str, sentence: str) -> bool:
    """It is English, and has neither a number that the sentence lacks nor a made-up word."""
    numbers_kept = set(_NUMBER.findall(rewrite)) <= set(_NUMBER.findall(sentence))
    return numbers_kept and not invented_words(rewrite, sentence) and not math.isnan(fre_or_nan(rewrite))


class Checker:
    """`checker(sentence, rewrites)` gives the usable rewrites as versions, each beside its level."""

    def __init__(self, model: Path) -> None:
        self.tokenizer = load_tokenizer(model)
        network = load_model(model, AutoModelForSequenceClassification, getattr(torch, choose_precision()))
        self.network = pack(network.requires_grad_(False))
        self.place = label_place(self.network.config, "entailment")

    def _log_odds(self, batch: Any) -> torch.Tensor:
        return self.network(**batch).logits.float().softmax(-1)[:, self.place].logit(1e-4)

    def __call__(self, sentence: str, rewrites: Sequence[Rewrite]) -> list[tuple[int, Version]]:
        if not (usable := [one for one in rewrites if is_usable(one.text, sentence)]):
            return []
        odds = over_texts(
            self._log_odds, self.tokenizer, [sentence] * len(usable), [one.text for one in usable]
        )
        versions = []
        for rewrite, entailed in zip(usable, odds.tolist(), strict=True):
            lost = share_lost(rewrite.text, sentence)
            versions.append(
                (rewrite.level, Version(rewrite.text, chance_true(rewrite.log_p, entailed, lost), lost))
            )
        return versions
