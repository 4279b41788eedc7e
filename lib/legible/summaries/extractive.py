"""The method `compose`: the article's own sentences, chosen with no model."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from legible.metrics.wording import plain_words
from legible.summaries.compose import SPARE, Draft, Role, Version, compose, merit, outline
from legible.summaries.opening import opening_sentences

_LEANS_BACK = re.compile(
    r"\W*(?:he|she|they|his|her|their|its?|th[ie]se?|that|those|but|and|so|however)\b", re.I
)
_SPEAKS = re.compile(r"""^["“]|\b(?:I|[Ww]e|[Yy]ou|[Mm]y|[Oo]ur|me|us)\b|\?""")


def guess_roles(sentences: Sequence[str]) -> list[Role]:
    """What the selector would say, from position and wording alone.

    News starts with its main point, so that is the first sentence that is neither a question nor a stub.
    A later one is important if it comes early and has longer words that other sentences use too.
    """
    words = [{word for word in plain_words(text) if len(word) > 3} for text in sentences]
    uses = Counter(word for sentence in words for word in sentence)
    statements = [len(text.split()) >= 6 and not text.endswith("?") for text in sentences]
    roles: list[Role] = []
    for place, text in enumerate(sentences):
        clear = 0.9 if statements[place] and not _SPEAKS.search(text) else 0.1
        alone = 0 if _LEANS_BACK.match(text) else clear / 2
        importance = (1 + sum(uses[word] > 1 for word in words[place])) / (3 + place)
        role = {"point": 0.1, "alone": alone, "after_main": 0, "after_previous": clear - alone}
        roles.append(role | {"importance": importance})
    main = statements.index(max(statements))
    roles[main] = {**roles[main], "point": 0.65, "alone": 1}
    return roles


def clear_first(draft: Draft, target: float, words: int | None) -> float:
    """With no rewrites to choose from, `merit` alone would pad a summary with whatever sentences are short."""
    return merit(draft, target, words) + 2 * math.log(draft.clear)


def extract(article: str, targets: Sequence[float], words: int | None = None) -> list[Draft]:
    """For each target: the main sentence, and those later ones that bring its score and length nearest."""
    sentences = opening_sentences(article, words)
    roles = guess_roles(sentences)
    versions = {place: [Version(sentences[place])] for place in outline(roles, words, SPARE)}
    return [compose(sentences, roles, versions, target, words, clear_first) for target in targets]
