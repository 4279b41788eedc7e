"""Where a summary's words come from: the article, the summary itself, or nowhere."""

import re
from functools import lru_cache

from legible.text import in_dictionary


def plain_words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _trigrams(text: str) -> list[tuple[str, ...]]:
    words = plain_words(text)
    return list(zip(words, words[1:], words[2:], strict=False))


def copied(summary: str, article: str) -> float:
    """The share of the summary's word trigrams that stand in the article."""
    trigrams, source = _trigrams(summary), set(_trigrams(article))
    return sum(trigram in source for trigram in trigrams) / len(trigrams) if trigrams else 0.0


def repetition(summary: str) -> float:
    """The share of the summary's word trigrams that it has used before."""
    trigrams = _trigrams(summary)
    return 1 - len(set(trigrams)) / len(trigrams) if trigrams else 0.0


@lru_cache(maxsize=256)  # lookahead asks about the same few articles thousands of times
def _vocabulary(article: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d_]+", article.lower()))


def invented_words(summary: str, article: str) -> list[str]:
    """The summary's words that stand neither in the article nor in the dictionary."""
    known = _vocabulary(article)
    return [
        word
        for word in re.findall(r"[^\W\d_]+(?:['’][^\W\d_]+)?", summary.lower())
        if not in_dictionary(word)
        and not all(part in known or in_dictionary(part) for part in plain_words(word))
    ]
