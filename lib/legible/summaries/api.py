"""`legible.summarize`: summaries at a reading level, with no training."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from pathlib import Path
from warnings import warn

import pandas as pd

from legible.models.hub import fetch_model
from legible.summaries.compose import compose
from legible.summaries.lookahead import Lookahead
from legible.summaries.prompts import score_prompt
from legible.summaries.pushing import write_steered
from legible.summaries.selection import choose_summaries
from legible.summaries.shortening import write_versions
from legible.summaries.steering import FILE as STEERING_FILE
from legible.summaries.tally import FILE as TALLY_FILE
from legible.summaries.tally import write_tallied
from legible.summaries.writing import write_summaries
from legible.text import score_text

DEFAULT_MODEL = "google/flan-t5-small@0fc9ddf78a1e988dac52e2dac162b0ede4fd74ab"


# An untuned model does not know what a reading ease is. Asked for highlights, it keeps to the article.
HIGHLIGHTS = "Write highlights for this article:"
WRITERS: dict[str, Callable[..., pd.DataFrame]] = {
    "lookahead": partial(
        write_summaries, prompt=lambda fre: HIGHLIGHTS, lookahead=Lookahead(real_words=True)
    ),
    "instruct": partial(write_summaries, prompt=score_prompt),
    "steered": write_steered,
}
METHODS = ("compose", *WRITERS)


def summarize(
    articles: Iterable[str],
    target: float,
    model: str | Path = DEFAULT_MODEL,
    method: str = "compose",
    *,
    source_tokens: int = 512,
    summary_tokens: int = 96,
) -> list[str]:
    """One summary for each English article, aimed at a Flesch Reading Ease of `target` (90 easy, 30 hard).

    `compose` picks one to three of the article's first 40 sentences, which a T5 or BART model may shorten.
    The other methods write freely, within the two limits on tokens, and may say what the article does not:
    `lookahead` with any such model, `instruct` and `steered` with one trained as in notebooks 02 and 03.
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
    requests, folder = pd.DataFrame({"article": texts, "target": target}), fetch_model(model)
    if method == "compose":
        versions = write_versions(requests, folder, prompt=HIGHLIGHTS, tries=4)
        return choose_summaries(versions, compose)["summary"].tolist()
    if (method == "steered") != (folder / STEERING_FILE).exists():
        raise ValueError("The method 'steered' needs a steered model, and such a model needs that method.")
    write = write_tallied if (folder / TALLY_FILE).exists() else WRITERS[method]
    written = write(
        requests, folder, source_tokens=source_tokens, summary_tokens=summary_tokens, batch_size=16
    )
    if cut := written["article_cut"].sum():
        warn(f"{cut} of {len(texts)} articles were cut to their first {source_tokens} tokens.", stacklevel=2)
    return written["summary"].tolist()
