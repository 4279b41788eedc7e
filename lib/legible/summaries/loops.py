"""Teaching a steered model not to loop, from its own summaries (after Welleck et al., ICLR 2020)."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from legible.models.loading import load_tokenizer, pad
from legible.models.resume import in_chunks
from legible.models.training import Recipe, fit
from legible.summaries.prompts import encode_requests, plain_prompt
from legible.summaries.pushing import write_pushed
from legible.summaries.steered import encode_for_lessons, labelled_tokens
from legible.summaries.steering import PUSHES, load_summarizer, save_summarizer

MOST_REPEATS = 10  # words of one summary; the rest of a long loop teaches nothing new

Lesson = tuple[list[int], list[float], list[int]]  # tokens, their pushes, and 1 to learn or -1 to unlearn


def like_and_unlike(log_p: torch.Tensor, signs: torch.Tensor) -> torch.Tensor:
    """Each token's loss: -log p for one to learn, -log(1 - p) for one to unlearn, and 0 for any other."""
    return -log_p * (signs > 0) - torch.log(1 - log_p.exp() + 1e-5) * (signs < 0)


def write_attempts(
    examples: pd.DataFrame, model: Path, *, source_tokens: int, summary_tokens: int, seed: int, folder: Path
) -> pd.DataFrame:
    """What the model writes for each `article` at two random pushes, one to each side."""
    tokenizer, network = load_tokenizer(model), load_summarizer(model)
    articles = examples["article"].unique()
    pushes = np.random.default_rng(seed).random((len(articles), 2)) * [min(PUSHES), max(PUSHES)]
    asked = pd.DataFrame({"article": articles.repeat(2), "push": pushes.flatten()})
    return in_chunks(
        asked,
        lambda chunk: write_pushed(network, tokenizer, chunk, source_tokens, summary_tokens),
        folder,
        64,
    )


def loop_lesson(tokenizer: Any, summary: str, push: float) -> Lesson:
    """Marks the words of each repeated trigram, by their first token alone, so that no name is pushed apart."""
    words = list(re.finditer(r"[^\W_]+", summary))
    trigrams = [tuple(word[0].lower() for word in words[at : at + 3]) for at in range(len(words) - 2)]
    repeats = {at + step for at, one in enumerate(trigrams) if one in trigrams[:at] for step in range(3)}
    encoded = tokenizer(summary, verbose=False)
    marked = {encoded.char_to_token(words[at].start()) for at in sorted(repeats)[:MOST_REPEATS]}
    size = max(marked, default=-1) + 1
    return encoded.input_ids[:size], [push] * size, [-(place in marked) for place in range(size)]


def unlearn_loops(
    examples: pd.DataFrame,
    attempts: pd.DataFrame,
    model: Path,
    *,
    recipe: Recipe,
    source_tokens: int,
    summary_tokens: int,
    folder: Path,
) -> dict[str, Any]:
    """Trains the decoder's layers toward the references in `examples`, and away from the loops in `attempts`."""
    tokenizer, network = load_tokenizer(model), load_summarizer(model).requires_grad_(False)
    for name, weight in network.get_decoder().named_parameters():
        weight.requires_grad_("embed_" not in name and "relative_attention_bias" not in name)
    by_article: dict[str, list[Lesson]] = {article: [] for article in examples["article"]}
    for article, reference in zip(examples["article"], examples["summary"], strict=True):
        tokens, pushes = labelled_tokens(tokenizer, reference, summary_tokens)
        by_article[article].append((tokens, pushes, [1] * len(tokens)))
    for row in attempts.itertuples():
        if (lesson := loop_lesson(tokenizer, row.summary, row.push))[0]:
            by_article[row.article].append(lesson)
    sources, _ = encode_requests(tokenizer, plain_prompt, by_article, [0] * len(by_article), source_tokens)
    lessons = list(by_article.values())

    def summed_loss(rows: list[int]) -> torch.Tensor:
        encoded = encode_for_lessons(network, [sources[row] for row in rows], [lessons[row] for row in rows])
        columns = zip(*(lesson for row in rows for lesson in lessons[row]), strict=True)
        labels, pushes, signs = (pad(column, 0)[0] for column in columns)
        network.steering.push = pushes[..., None]
        written = network.prepare_decoder_input_ids_from_labels(labels)
        logits = network(**encoded, decoder_input_ids=written, use_cache=False).logits
        log_p = -torch.nn.functional.cross_entropy(logits[signs != 0], labels[signs != 0], reduction="none")
        return like_and_unlike(log_p, signs[signs != 0]).sum()

    counts = [sum(abs(sign) for *_, signs in own for sign in signs) for own in lessons]
    curve = fit(network, summed_loss, counts, counts, recipe, folder)
    return {"model": save_summarizer(network, tokenizer, folder / "model"), "curve": curve}
