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
from legible.summaries.steering import add_steering, load_summarizer, push_of, save_summarizer
from legible.summaries.traits import token_traits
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


def encode_for_lessons(network: Any, sources: list[list[int]], lessons: list[list]) -> dict[str, Any]:
    """Encodes each article once, and offers its states to each of its lessons."""
    ids, mask = pad(sources, network.config.pad_token_id)
    states = network.get_encoder()(input_ids=ids, attention_mask=mask)[0]
    whose = [place for place, own in enumerate(lessons) for _ in own]
    return {"encoder_outputs": BaseModelOutput(states[whose]), "attention_mask": mask[whose]}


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
    steering = add_steering(network, token_traits(tokenizer, network.config.vocab_size))
    articles = examples.groupby("article", sort=False)["summary"]
    names = [article for article, _ in articles]
    sources, _ = encode_requests(tokenizer, plain_prompt, names, [0] * len(names), source_tokens)
    lessons = [[labelled_tokens(tokenizer, text, summary_tokens) for text in own] for _, own in articles]

    def summed_loss(rows: list[int]) -> torch.Tensor:
        encoded = encode_for_lessons(network, [sources[row] for row in rows], [lessons[row] for row in rows])
        tokens, pushes = zip(*(lesson for row in rows for lesson in lessons[row]), strict=True)
        labels, real = pad(tokens, -100)
        steering.push = pad(pushes, 0)[0][..., None]
        return network(**encoded, labels=labels, use_cache=False).loss * real.sum()

    counts = [sum(len(tokens) for tokens, _ in own) for own in lessons]
    curve = fit(network, summed_loss, counts, counts, recipe, folder)
    return {"model": save_summarizer(network, tokenizer, folder / "model"), "curve": curve}
