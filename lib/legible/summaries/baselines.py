"""Summarizers with no model: each is a function of one request, with its `article` and `target`."""

import math
from collections.abc import Callable
from itertools import combinations
from typing import Any

import pandas as pd

from legible.models.resume import in_timed_chunks
from legible.text import fre_or_nan, one_line, split_sentences

EARLY_SENTENCES = 12


def nearest(texts: list[str], target: float) -> str:
    """The first of the texts whose FRE is closest to the target."""
    misses = [abs(fre_or_nan(text) - target) for text in texts]
    return min(
        zip(misses, texts, strict=True), key=lambda pair: math.inf if math.isnan(pair[0]) else pair[0]
    )[1]


def reference(request: Any) -> str:
    return request.reference


def prompted_llm(request: Any) -> str:
    """What the large model behind the Levels corpus wrote for this target."""
    return request.levelled


def lead_3(request: Any) -> str:
    return one_line("\n\n".join(split_sentences(request.article)[:3]))


def extractive_select(request: Any) -> str:
    """One to three of the article's early sentences, in their order, that come closest to the target."""
    early = [one_line(sentence) for sentence in split_sentences(request.article)[:EARLY_SENTENCES]]
    choices = [" ".join(chosen) for size in (1, 2, 3) for chosen in combinations(early, size)]
    return nearest(choices or [""], request.target)


def apply_to(requests: pd.DataFrame, summarize: Callable[[Any], str]) -> pd.DataFrame:
    """Adds `summary` and `seconds` to each request."""

    def write(chunk: pd.DataFrame) -> pd.DataFrame:
        return chunk.assign(summary=[summarize(request) for request in chunk.itertuples()])

    return in_timed_chunks(requests, write, None, len(requests))
