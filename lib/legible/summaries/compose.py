"""Putting a summary together: the main sentence, what may follow it, and one version of each."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from legible.metrics.wording import plain_words
from legible.text import score_text

WORDS = 35  # the length of a summary, unless another is asked for
WORDS_A_SENTENCE = 15  # of an easy rewrite
DRAFTS = 20  # are kept for each five words of length
SPARE = 4  # more sentences than the length needs: they let a summary come nearer to its target
_REFERENCE = re.compile(r"\b(?:[Tt]he|[Tt]his|[Tt]h[eo]se) ([a-z]+)|\b([A-Z][a-z]{2,})")
_counts = lru_cache(maxsize=256)(score_text)  # each version is tried after every draft
Role = Mapping[str, float]  # of one sentence, as the selector gives it


def merit(draft: "Draft", target: float, words: int | None) -> float:
    """Higher is better. Truth counts most, then the point. The length counts little unless one is asked for."""
    quality = 5 * math.log(draft.true) + 1.5 * math.log(draft.point) + 0.6 * math.log(draft.clear)
    off_length = (draft.words - words) / (5 + words / 10) if words else (draft.words - WORDS) / 70
    too_hard = max(0, target - 35 - draft.hardest)  # short sentences must not make up for a very hard one
    return quality - abs(draft.fre - target) / 12 - too_hard / 10 - off_length**2


class Version(NamedTuple):
    """The article's own sentence, or a rewrite of it."""

    text: str
    true: float = 1.0  # the chance that it is
    lost: float = 0.0  # the share of the sentence's content words that it lacks


class Draft(NamedTuple):
    """A summary so far, with the chances that it is true, has the main point and is clear."""

    text: str = ""
    places: tuple[int, ...] = ()  # of its sentences in the article
    sources: tuple[str, ...] = ()  # those sentences
    true: float = 1.0
    point: float = 0.01
    clear: float = 1.0
    words: int = 0
    sentences: int = 0
    syllables: int = 0
    hardest: float = math.inf  # the lowest FRE among its versions

    @property
    def fre(self) -> float:
        return 206.835 - 1.015 * self.words / self.sentences - 84.6 * self.syllables / self.words


def clarity(role: Role, follows_previous: bool) -> float:
    """The chance that a sentence is clear somewhere after the main one."""
    return role["alone"] + role["after_main"] + role["after_previous"] * follows_previous


def outline(roles: Sequence[Role], words: int | None, spare: int = 0) -> list[int]:
    """The place of the main sentence, then those of later ones that are important and clear: enough for `words`."""
    count = (words or WORDS) // WORDS_A_SENTENCE + spare
    chosen = [max(range(len(roles)), key=lambda place: roles[place]["point"] * roles[place]["alone"])]
    later = list(range(chosen[0] + 1, len(roles)))
    while later and len(chosen) <= count:
        chosen.append(
            max(later, key=lambda at: roles[at]["importance"] * clarity(roles[at], at - 1 in chosen))
        )
        later.remove(chosen[-1])
    return sorted(chosen)


def lost_referents(text: str, draft: Draft) -> set[str]:
    """The names and "the X" of `text` that an earlier sentence introduced, but its rewrite left out."""
    introduced = set(plain_words(" ".join(draft.sources)))
    mentioned = {(noun or name).lower() for noun, name in _REFERENCE.findall(text)} - {"the"}
    return mentioned & introduced - set(plain_words(draft.text))


def _extend(draft: Draft, place: int, source: str, role: Role, version: Version) -> Draft:
    counts, kept = _counts(version.text), max(0.01, 1 - version.lost**2)
    clear = max(0.001, clarity(role, place - 1 in draft.places)) if draft.places else 1
    return Draft(
        text=f"{draft.text} {version.text}".lstrip(),
        places=(*draft.places, place),
        sources=(*draft.sources, source),
        true=draft.true * version.true,
        point=1 - (1 - draft.point) * (1 - role["point"] * kept),
        clear=draft.clear * clear * math.sqrt(kept) * 0.5 ** len(lost_referents(version.text, draft)),
        words=draft.words + counts.words,
        sentences=draft.sentences + counts.sentences,
        syllables=draft.syllables + counts.syllables,
        hardest=min(draft.hardest, counts.fre),
    )


def compose(
    sentences: Sequence[str],
    roles: Sequence[Role],
    versions: Mapping[int, Sequence[Version]],
    target: float,
    words: int | None = None,
    rule: Callable[..., float] = merit,
) -> Draft:
    """The draft with the most merit. `versions` are by place; the first place must be used, and the rest may be."""
    drafts: list[Draft] = []
    for place, offered in versions.items():
        starts = drafts or [Draft()]
        longer = [
            _extend(draft, place, sentences[place], roles[place], one) for draft in starts for one in offered
        ]
        by_length: dict[int, list[Draft]] = defaultdict(list)
        for draft in sorted([*drafts, *longer], key=lambda draft: -rule(draft, target, words)):
            by_length[draft.words // 5].append(draft)
        drafts = [draft for group in by_length.values() for draft in group[:DRAFTS]]
    return drafts[0]
