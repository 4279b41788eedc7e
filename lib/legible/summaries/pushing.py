"""Writing with a steered model: one greedy pass, at a push that is fixed before the first word."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from legible.models.loading import load_tokenizer
from legible.models.stepper import Stepper
from legible.models.unrolling import unroll
from legible.summaries.prompts import encode_requests, plain_prompt
from legible.summaries.steering import TRAIT_GAIN, load_summarizer, steer
from legible.summaries.timing import in_timed_chunks
from legible.text import fre_or_nan, split_sentences


def head_start(article: str) -> float:
    """The points of FRE that a summary gets from an easy article, or loses to a hard one, with no push."""
    opening = "\n\n".join(split_sentences(article)[:12])
    return 0.7 * float(np.nan_to_num(fre_or_nan(opening) - 50))


def write_pushed(
    network: Any, tokenizer: Any, rows: pd.DataFrame, source_tokens: int, summary_tokens: int
) -> pd.DataFrame:
    """Adds `summary` and `article_cut` to rows of `article` and `push`."""
    sources, cut = encode_requests(tokenizer, plain_prompt, rows["article"], rows["push"], source_tokens)
    steering = network.steering
    push = torch.tensor(rows["push"].tolist(), device=network.device)[:, None]
    tilt = steering.traits @ (TRAIT_GAIN * steering.weights.detach())
    written = unroll(
        Stepper(network, len(rows), summary_tokens),
        sources,
        summary_tokens,
        choose=lambda own, logits: (logits + push[own] * tilt).argmax(-1),
        nudge=lambda own, depth, states: steer(states, push[own], steering.directions[depth]),
    )
    summaries = [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]
    return rows.assign(summary=summaries, article_cut=cut)


def left_to_push(targets: Sequence[float], articles: Sequence[str]) -> list[float]:
    return [target - head_start(article) for target, article in zip(targets, articles, strict=True)]


def write_steered(
    requests: pd.DataFrame,
    model: Path,
    *,
    source_tokens: int,
    summary_tokens: int,
    batch_size: int,
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds `summary`, `article_cut` and `seconds` to rows of `article` and `target`."""
    tokenizer, network = load_tokenizer(model), load_summarizer(model)

    def write(chunk: pd.DataFrame) -> pd.DataFrame:
        asked = chunk.assign(
            push=network.steering.pushes_for(left_to_push(chunk["target"], chunk["article"]))
        )
        return write_pushed(network, tokenizer, asked, source_tokens, summary_tokens).drop(columns="push")

    return in_timed_chunks(requests, write, folder, batch_size)
