"""Learning to steer: from summaries labelled in hindsight, sentence by sentence."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers.modeling_outputs import BaseModelOutput

from legible.models.loading import load_tokenizer, pad
from legible.models.training import Recipe, fit
from legible.summaries.instruct import whole_sentences
from legible.summaries.prompts import encode_requests, plain_prompt
from legible.summaries.steering import load_summarizer, new_steering, push_of, save_summarizer
from legible.text import fre_or_nan, split_sentences


def labelled_tokens(tokenizer: Any, summary: str, tokens: int) -> tuple[list[int], list[float]]:
    """A summary's tokens, each with the push of its own sentence: sentences differ far more than summaries do."""
    text, end = whole_sentences(tokenizer, summary, tokens), 0
    encoded = tokenizer(text, truncation=True, max_length=tokens, return_offsets_mapping=True)
    pushes = np.zeros(len(encoded.input_ids))  # the end token has none, so length is left alone
    ends = np.array([right for _, right in encoded.offset_mapping])
    for sentence in split_sentences(text):
        start, end = end, end + len(sentence) + 1
        pushes[(start < ends) & (ends <= end)] = np.clip(np.nan_to_num(push_of(fre_or_nan(sentence))), -2, 2)
    return encoded.input_ids, pushes.tolist()


def train_steering(
    examples: pd.DataFrame,
    model: Path,
    *,
    recipe: Recipe,
    source_tokens: int,
    summary_tokens: int,
    folder: Path,
) -> dict[str, Any]:
    """Trains the steering alone, on rows of `article` and `summary`. At a push of 0 the model stays as it was."""
    tokenizer, network = load_tokenizer(model), load_summarizer(model).requires_grad_(False)
    steering, articles = new_steering(network, tokenizer), examples.groupby("article", sort=False)["summary"]
    names = [article for article, _ in articles]
    sources, _ = encode_requests(tokenizer, plain_prompt, names, [0] * len(names), source_tokens)
    lessons = [[labelled_tokens(tokenizer, text, summary_tokens) for text in own] for _, own in articles]

    def summed_loss(rows: list[int]) -> torch.Tensor:
        ids, mask = pad([sources[row] for row in rows], tokenizer.pad_token_id)
        states = network.get_encoder()(input_ids=ids, attention_mask=mask)[0]
        whose = [place for place, row in enumerate(rows) for _ in lessons[row]]
        tokens, pushes = zip(*(lesson for row in rows for lesson in lessons[row]), strict=True)
        labels, real = pad(tokens, -100)
        steering.push = pad(pushes, 0)[0][..., None]
        encoded = {"encoder_outputs": BaseModelOutput(states[whose]), "attention_mask": mask[whose]}
        return network(**encoded, labels=labels, use_cache=False).loss * real.sum()

    counts = [sum(len(tokens) for tokens, _ in own) for own in lessons]
    curve = fit(network, summed_loss, counts, counts, recipe, folder)
    return {"model": save_summarizer(network, tokenizer, folder / "model"), "curve": curve}
