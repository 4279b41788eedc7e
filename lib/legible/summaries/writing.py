"""Writing a summary for each request, greedily or with lookahead."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from transformers import AutoModelForSeq2SeqLM

from legible.models.loading import load_model, load_tokenizer
from legible.models.stepper import Stepper
from legible.models.unrolling import unroll
from legible.summaries.lookahead import Lookahead
from legible.summaries.prompts import Prompt, encode_requests
from legible.summaries.timing import in_timed_chunks
from legible.summaries.wording import invented_words
from legible.text import fre_or_nan


def draft_scorer(
    tokenizer: Any, articles: Iterable[str], real_words: bool
) -> Callable[[int, list[int]], float]:
    """The FRE of a draft for one of the articles, as lookahead asks for it."""
    sources = list(articles)

    def fre_of(row: int, tokens: list[int]) -> float:
        draft = tokenizer.decode(tokens, skip_special_tokens=True)
        if real_words:
            finished = draft if tokens[-1] == tokenizer.eos_token_id else draft.rpartition(" ")[0]
            if invented_words(finished, sources[row]):
                return math.nan
        return fre_or_nan(draft)

    return fre_of


def write_summaries(
    requests: pd.DataFrame,
    model: Path,
    *,
    prompt: Prompt,
    source_tokens: int,
    summary_tokens: int,
    batch_size: int,
    lookahead: Lookahead | None = None,
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds `summary`, `article_cut` and `seconds` to rows of `article` and `target`."""
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSeq2SeqLM)

    def write(chunk: pd.DataFrame) -> pd.DataFrame:
        targets = chunk["target"].tolist()
        sources, cut = encode_requests(tokenizer, prompt, chunk["article"], targets, source_tokens)
        if lookahead:
            fre_of = draft_scorer(tokenizer, chunk["article"], lookahead.real_words)
            tokens = lookahead.decode(network, sources, targets, fre_of, summary_tokens, batch_size)
        else:
            tokens = unroll(Stepper(network, len(chunk), summary_tokens), sources, summary_tokens)
        summaries = [text.strip() for text in tokenizer.batch_decode(tokens, skip_special_tokens=True)]
        return chunk.assign(summary=summaries, article_cut=cut)

    # A model that is told the same for every target writes its summary once.
    asked = requests.assign(told=requests["target"] if lookahead else requests["target"].map(prompt))
    distinct = asked.drop_duplicates(["article", "told"])[["article", "told", "target"]]
    # Lookahead refills its batch as summaries finish, so it is given more than one batch at a time.
    written = in_timed_chunks(distinct, write, folder, 8 * batch_size if lookahead else batch_size)
    return asked.merge(written.drop(columns="target"), on=["article", "told"], how="left").drop(
        columns="told"
    )
