"""`ours`: a summary put together from whole sentences, so that no word is bent to reach the score."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from legible.summaries.cuts import FEWEST_WORDS, early_sentences
from legible.summaries.wording import plain_words
from legible.text import fre_or_nan, score_text

SENTENCES = 40  # of the article; the first twelve also come in shortened versions
POOL = 72
REFERENCE_WORDS = 40
STUB_WORDS = 20  # each word short of this adds 2 to the doubt
OUT_OF_CONTEXT = 8.0  # the doubt of a sentence that needs another one, in the units of coverage
_LEANS_BACK = re.compile(
    r"\W*(?:he|she|they|his|her|their|its?|th[ie]se?|that|those|but|and|so|however)\b", re.I
)
_QUOTES = re.compile('["“”]')
_SPEAKS = re.compile(r"\b(?:I|[Ww]e|[Yy]ou|[Mm]y|[Oo]ur|me|us)\b|\?")


def merit(coverage: Any, fre: Any, target: float, doubt: Any) -> Any:
    """A point of FRE is worth four of coverage, which is a guess at the summary's ROUGE-1."""
    return coverage - 4 * abs(fre - target) - doubt


class Sentence(NamedTuple):
    origin: int  # its place in the article
    text: str
    doubt: float


def chances(source: list[str]) -> dict[str, float]:
    """A guess at each word's chance to be in a reference: higher the earlier and the more often it comes."""
    missing: dict[str, float] = defaultdict(lambda: 1.0)
    for place, sentence in enumerate(source):
        for word in dict.fromkeys(plain_words(sentence)):
            missing[word] *= 1 - 0.4 / math.sqrt(place + 1)
    return {word: 1 - chance for word, chance in missing.items()}


def _with_both_marks(sentence: str) -> str:
    """Opens or closes a quotation that began in an earlier sentence, or goes on in the next."""
    if closes := re.match(r'[^"“”]*[.,!?](["”])', sentence):
        sentence = closes[1].replace("”", "“") + sentence
    if opens := re.search(r'(?<!\S)(["“])[^"“”]+$', sentence):
        sentence += opens[1].replace("“", "”")
    return sentence


def _pool(source: list[str], versions: list[dict]) -> list[Sentence]:
    shorter = sorted(versions, key=lambda version: version["surprise"])
    found = [Sentence(place, text, 0) for place, text in enumerate(source)]
    found += [Sentence(v["origin"], v["text"], 2 * v["surprise"]) for v in shorter]
    in_quotation = np.cumsum([0, *(len(_QUOTES.findall(text)) for text in source)]) % 2

    def with_faults(one: Sentence) -> Sentence:
        text = _with_both_marks(one.text)
        speech = in_quotation[one.origin] or text != one.text or _SPEAKS.search(text)
        faults = bool(speech) + 2 * (len(text.split()) < FEWEST_WORDS)
        return Sentence(one.origin, text, one.doubt + OUT_OF_CONTEXT * faults + one.origin / 4)

    return sorted(with_faults(one) for one in found[:POOL] if not math.isnan(fre_or_nan(one.text)))


def _links(pool: list[Sentence]) -> np.ndarray:
    """The doubt of each sentence (column) after each other (row; the last is the start): whom does "he" mean?"""
    origins = np.array([*(one.origin for one in pool), -1])
    leans = np.array([*(bool(_LEANS_BACK.match(one.text)) for one in pool), False])
    needs_context = leans | (origins[:, None] == -1)  # and only the article's opening can open a summary
    return OUT_OF_CONTEXT * (needs_context & (origins[:, None] + 1 != origins) & (origins != -1))


def _clashes(pool: list[Sentence]) -> np.ndarray:
    """Which two sentences say the same: they have one origin, or one has most of the other's words."""
    said = [(one.origin, set(plain_words(one.text)) - ENGLISH_STOP_WORDS) for one in pool]
    same = [[i == j or 2 * len(a & b) > min(len(a), len(b)) for j, b in said] for i, a in said]
    return np.pad(same, (0, 1))


@lru_cache
def _choices(size: int) -> np.ndarray:
    """Every choice of one to three rows. Row `size` is an empty sentence, which fills a choice up to three."""
    return np.array([(*rows, size, size)[:3] for n in (1, 2, 3) for rows in combinations(range(size), n)])


def compose(request: Any, rule: Callable[..., Any] = merit) -> str:
    """The one to three sentences of the `article`, or `versions` of them, that have the most merit together."""
    source = early_sentences(request.article, SENTENCES)
    if not (pool := _pool(source, list(request.versions))):
        return ""
    choices, clashes, links, chance = _choices(len(pool)), _clashes(pool), _links(pool), chances(source)
    choices = choices[~np.any([clashes[a, b] for a, b in combinations(choices.T, 2)], axis=0)]
    first, second, third = choices.T

    counts = np.array([*(score_text(one.text)[3:] for one in pool), (0, 0, 0)])
    words, sentences, syllables = counts[choices].sum(1).T
    fre = 206.835 - 1.015 * words / sentences - 84.6 * syllables / words
    has = np.array(
        [[word in own for word in chance] for own in [*(plain_words(one.text) for one in pool), []]]
    )
    overlap = (has[first] | has[second] | has[third]) @ np.array(list(chance.values()), np.float32)
    doubt = np.array([*(one.doubt for one in pool), 0])[choices].sum(1)
    doubt += links[-1, first] + links[first, second] + links[second, third]
    doubt += 2 * np.maximum(STUB_WORDS - words, 0)

    best = choices[np.argmax(rule(200 * overlap / (words + REFERENCE_WORDS), fre, request.target, doubt))]
    return " ".join(pool[row].text for row in best if row < len(pool))
