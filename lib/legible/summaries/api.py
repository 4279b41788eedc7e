"""`legible.summarize`: summaries at a reading level, with no training."""

import math
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from warnings import warn

import pandas as pd

from legible.models.hub import fetch_model
from legible.summaries.lookahead import Lookahead
from legible.summaries.prompts import score_prompt
from legible.summaries.writing import write_summaries
from legible.text import score_text

DEFAULT_MODEL = "google/flan-t5-base@7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"


def highlights_prompt(fre: float) -> str:
    """An untuned model does not know what a reading ease is. Asked for highlights, it keeps to the article."""
    return "Write highlights for this article:"


METHODS = {"lookahead": (highlights_prompt, Lookahead(real_words=True)), "instruct": (score_prompt, None)}


def summarize(
    articles: Iterable[str],
    target: float,
    model: str | Path = DEFAULT_MODEL,
    method: str = "lookahead",
    *,
    source_tokens: int = 512,
    summary_tokens: int = 96,
) -> list[str]:
    """One summary for each English article, aimed at a Flesch Reading Ease of `target` (90 easy, 30 hard).

    `lookahead` steers the decoding of any T5 or BART model. `instruct` only puts the target in the prompt,
    which suits a model tuned as in notebook 02. Read the result: neither checks it against the facts.
    """
    if isinstance(articles, str | pd.DataFrame):
        raise TypeError(
            "Pass a list of texts, as in summarize([text], 70) or summarize(rows['article'], 70)."
        )
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Use one of: {', '.join(METHODS)}.")
    if not isinstance(target, Real) or not math.isfinite(target) or not 0 <= float(target) <= 120:
        raise ValueError(f"The target is a Flesch Reading Ease from 0 to 120, not {target!r}.")
    texts = list(articles)
    for number, text in enumerate(texts):
        try:
            score_text(text)
        except (TypeError, ValueError) as error:
            raise type(error)(f"articles[{number}]: {error}") from None
    if not texts:
        return []
    prompt, lookahead = METHODS[method]
    written = write_summaries(
        pd.DataFrame({"article": texts, "target": target}),
        fetch_model(model),
        prompt=prompt,
        source_tokens=source_tokens,
        summary_tokens=summary_tokens,
        batch_size=16,
        lookahead=lookahead,
    )
    if cut := written["article_cut"].sum():
        warn(f"{cut} of {len(texts)} articles were cut to their first {source_tokens} tokens.", stacklevel=2)
    return written["summary"].tolist()
