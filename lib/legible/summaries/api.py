"""`legible.summarize`: summaries at a reading level, with no training."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any
from warnings import warn

import pandas as pd
from tqdm import tqdm

from legible.summaries.compose import Draft
from legible.summaries.extractive import extract
from legible.summaries.targets import target_of
from legible.text import fre_or_nan, score_text

METHODS = ("rewrite", "compose", "lookahead", "instruct")
LENGTHS = range(10, 301)
TOLERANCE = 10


def summarize(
    articles: Iterable[str],
    target: float | str | None = None,
    model: str | Path | None = None,
    method: str = "rewrite",
    *,
    grade: float | None = None,
    words: int | None = None,
    details: bool = False,
    progress: bool = False,
    source_tokens: int = 512,
    summary_tokens: int = 100,
) -> list[str] | pd.DataFrame:
    """One summary for each English article, at a reading level: of about `words` words, or else of a few sentences.

    `target` is a Flesch Reading Ease (90 is easy, 30 is hard) or a level's name; or pass a US school `grade`.
    `details` gives a DataFrame with each `summary`, its `fre`, and the article's sentences behind it (`sources`).

    `rewrite` rewords the article's key sentences, and `compose` only picks sentences, with no model.
    The other methods write freely, within the two limits on tokens, and often say what the article does not:
    `instruct` is the paper's instruction-tuned model, and `lookahead` searches with it, or with any T5 or BART.
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Use one of: {', '.join(METHODS)}.")
    by_sentence = method in ("rewrite", "compose")
    if words is not None and not by_sentence:
        raise ValueError(f"The method {method!r} cannot aim at a number of words. Use summary_tokens.")
    if words is not None and not (isinstance(words, Integral) and words in LENGTHS):
        raise ValueError(f"words is a whole number from {LENGTHS[0]} to {LENGTHS[-1]}, not {words!r}.")
    fre, texts = target_of(target, grade), _english_texts(articles)
    if texts.empty:
        written: dict[str, list] = {"summary": [], "sources": []}
    elif by_sentence:
        write = extract if method == "compose" else _rewriter(model)
        drafts = [write(text, [fre], words)[0] for text in tqdm(texts, unit="article", disable=not progress)]
        written = {"summary": [one.text for one in drafts], "sources": [list(one.sources) for one in drafts]}
    else:
        limits = {"source_tokens": source_tokens, "summary_tokens": summary_tokens}
        summaries = _write_freely(texts.tolist(), fre, model, method, limits)
        written = {"summary": summaries, "sources": [[] for _ in summaries]}
    found = pd.DataFrame(written, index=texts.index)
    found.insert(1, "fre", found["summary"].map(fre_or_nan).astype(float))
    _warn_of_misses(found["fre"], fre)
    return found if details else found["summary"].tolist()


def _english_texts(articles: Iterable[str]) -> pd.Series:
    """The articles under their own index, if they have one. All are checked before any model is loaded."""
    if isinstance(articles, str | bytes | pd.DataFrame | Mapping):
        raise TypeError(
            "Pass a list of texts, as in summarize([text], 70) or summarize(rows['article'], 70)."
        )
    texts = articles if isinstance(articles, pd.Series) else pd.Series(list(articles), dtype=object)
    for label, text in texts.items():
        try:
            score_text(text)
        except (TypeError, ValueError) as error:
            raise type(error)(f"articles[{label!r}]: {error}") from None
    return texts


def _warn_of_misses(reached: pd.Series, target: float) -> None:
    missed = reached[~((reached - target).abs() <= TOLERANCE)]
    if len(missed):
        first = ", ".join(f"articles[{label!r}] reached {fre:.0f}" for label, fre in missed.head(3).items())
        warn(
            f"{len(missed)} of {len(reached)} summaries missed the reading ease of {target:.0f} by more than "
            f"{TOLERANCE}: {first}{', ...' if len(missed) > 3 else '.'}",
            stacklevel=3,
        )


def _rewriter(model: str | Path | None) -> Callable[..., list[Draft]]:
    # The imports of torch are put off: `compose` and a refusal need not wait for them.
    from legible.summaries.ours import SHIPPED

    folder = Path(model).expanduser().resolve() if model else SHIPPED
    return _loaded(folder, *(file.stat().st_mtime_ns for file in folder.glob("*.safetensors")))


@lru_cache(maxsize=1)
def _loaded(folder: Path, *changed: int) -> Callable[..., list[Draft]]:
    """The last summarizer stays loaded, until its files change."""
    from legible.summaries.ours import Summarizer, fetch_pretrained

    return Summarizer(folder, **fetch_pretrained(folder))


def _write_freely(
    texts: list[str], target: float, model: str | Path | None, method: str, limits: dict[str, Any]
) -> list[str]:
    from legible.models.adapters import SHIPPED
    from legible.models.hub import fetch_model
    from legible.summaries.instruct import Setup
    from legible.summaries.lookahead import Lookahead
    from legible.summaries.prompts import PROMPTS, score_prompt
    from legible.summaries.writing import write_summaries

    folder = Path(model).expanduser() if model else SHIPPED / "score_instruct"
    adapter = folder if (folder / "adapter_config.json").is_file() else None
    setup = Setup.of(adapter or fetch_model(str(model)), **limits)
    lookahead = Lookahead(real_words=True) if method == "lookahead" else None
    # An untuned model does not know what a reading ease is. Asked for highlights, it keeps to the article.
    prompt = (
        (lambda fre: "Write highlights.")
        if lookahead and not adapter
        else PROMPTS.get(folder.name, score_prompt)
    )
    requests = pd.DataFrame({"article": texts, "target": target})
    written = write_summaries(requests, adapter, prompt, setup, lookahead=lookahead)
    if cut := written["article_cut"].sum():
        warn(
            f"{cut} of {len(texts)} articles were cut to their first {limits['source_tokens']} tokens.",
            stacklevel=3,
        )
    return written["summary"].tolist()
