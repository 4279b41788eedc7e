"""Keeping a generator's training text out of the examples that a run publishes."""

import re

import pandas as pd

RUN_OF_WORDS = 7
WITHHELD = "(withheld: it recites training text)"


def _runs(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return set(zip(*(words[start:] for start in range(RUN_OF_WORDS)), strict=False))


def without_recitals(examples: pd.DataFrame, training: pd.DataFrame) -> pd.DataFrame:
    """A small generator memorises, so what it writes for our own sample may hold someone else's words."""
    learned = set().union(*map(_runs, training["explanation"]))
    return examples.assign(
        **{
            name: examples[name].map(lambda text: WITHHELD if _runs(text) & learned else text)
            for name in ("t_e", "t_c")
        }
    )
