"""Many sampled summaries of one article, some tilted toward easy words and some toward hard ones."""

import zlib
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from transformers import AutoModelForSeq2SeqLM

from legible.models.loading import load_model, load_tokenizer
from legible.models.stepper import Stepper
from legible.models.unrolling import unroll
from legible.summaries.by_article import by_article
from legible.summaries.prompts import Prompt, encode_requests
from legible.summaries.traits import EASE, token_traits

TOP_K = 10
TEMPERATURE = 0.7
TILTS = (0.0, 1.5, -1.0, 2.5)  # nats for a syllable saved; easy sentences are the scarce ones


def sample(
    stepper: Stepper, source: list[int], biases: torch.Tensor, tokens: int, seed: int
) -> list[list[int]]:
    """One sampled sequence for each row of `biases`, which is added to its logits."""
    random = torch.Generator().manual_seed(seed)

    def choose(rows: list[int], logits: torch.Tensor) -> torch.Tensor:
        # The tilt only chooses among what the model finds likely.
        likely, ids = (part.cpu() for part in logits.topk(TOP_K))
        odds = (likely + biases[torch.tensor(rows)[:, None], ids]) / TEMPERATURE
        return ids.gather(1, torch.multinomial(odds.softmax(-1), 1, generator=random))[:, 0]

    return unroll(stepper, [source] * len(biases), tokens, choose)


def write_drafts(
    requests: pd.DataFrame,
    model: Path,
    *,
    prompt: Prompt,
    count: int,
    source_tokens: int,
    summary_tokens: int,
    seed: int = 0,
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds `drafts`, `article_cut` and `seconds` to rows of `article` and `target`.

    An article's targets share its drafts, so `prompt` must not name one.
    """
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSeq2SeqLM)
    stepper = Stepper(network, count, summary_tokens)
    ease = token_traits(tokenizer, network.config.vocab_size) @ torch.tensor(EASE)
    biases = torch.outer(torch.tensor(TILTS).repeat(count)[:count], ease)

    def write(article: str) -> dict[str, Any]:
        [source], [cut] = encode_requests(tokenizer, prompt, [article], [0], source_tokens)
        written = sample(stepper, source, biases, summary_tokens, zlib.crc32(article.encode(), seed))
        drafts = [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]
        return {"drafts": drafts, "article_cut": cut}

    return by_article(requests, write, folder)
