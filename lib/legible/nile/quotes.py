"""Explanations that quote: they point at where premise and hypothesis differ, and say that it fits or does not."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from legible.models.token_states import Depth, States

LONGEST_QUOTE = 7  # words
TEMPLATES = {
    "en": ("“{hypothesis}” fits “{premise}”.", "“{hypothesis}” conflicts with “{premise}”."),
    "ko": (
        "“{hypothesis}” 부분은 “{premise}” 부분과 통한다.",
        "“{hypothesis}” 부분은 “{premise}” 부분과 어긋난다.",
    ),
}


def least_matched(words: list[str], misses: np.ndarray) -> str:
    """The run of words whose `misses` add up to most above those of an ordinary word."""
    totals = np.concatenate([[0], np.cumsum(misses - 0.8 * misses.mean())])
    runs = [(a, b) for a in range(len(words)) for b in range(a + 1, min(a + LONGEST_QUOTE, len(words)) + 1)]
    start, end = max(runs, key=lambda run: totals[run[1]] - totals[run[0]])
    return " ".join(words[start:end]).strip(" .,;:!?\"'“”‘’")


def with_quotes(
    rows: pd.DataFrame, encoder: Path, depth: Depth, stores: Sequence[Path] = (), *, language: str
) -> pd.DataFrame:
    """A word's miss is that of its worst matched token. Nothing is learned, and no label is seen."""
    states, quotes = States(encoder, depth, stores), []

    def quote(text: str, misses: np.ndarray) -> str:
        spans = np.array(states.tokenize([text], return_offsets_mapping=True).offset_mapping[0])
        words = [word for word in re.finditer(r"\S+", text) if word.start() < spans.max()]
        inside = [(spans[:, 1] > word.start()) & (spans[:, 0] < word.end()) for word in words]
        own = np.array([misses[tokens].max(initial=0) for tokens in inside])
        return least_matched([word[0] for word in words], own) if words else ""

    for premise, hypothesis in zip(rows["premise"], rows["hypothesis"], strict=True):
        first, second = (normalize(tokens.astype(np.float32)) for tokens in states.of([premise, hypothesis]))
        misses = 1 - first @ second.T
        quotes.append(
            {"premise": quote(premise, misses.min(1)), "hypothesis": quote(hypothesis, misses.min(0))}
        )
    t_e, t_c = ([template.format(**own) for own in quotes] for template in TEMPLATES[language])
    return rows.assign(t_e=t_e, t_c=t_c)
