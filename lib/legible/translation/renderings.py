"""The Korean rows with their hypotheses damaged in several ways."""

import zlib
from difflib import SequenceMatcher

import numpy as np
import pandas as pd


def word_for_word(rows: pd.DataFrame) -> pd.DataFrame:
    """The same rows, with each figure of speech rendered word for word."""
    return rows.assign(hypothesis=rows["hypothesis_literal"])


def shared_places(words: list[str], others: list[str]) -> list[int]:
    """The places of the words that stand in `others` too, in the same order."""
    blocks = SequenceMatcher(None, words, others, autojunk=False).get_matching_blocks()
    return [place for block in blocks for place in range(block.a, block.a + block.size)]


def words_only_in(text: str, other: str) -> list[str]:
    shared = shared_places(text.split(), other.split())
    return [word for place, word in enumerate(text.split()) if place not in shared]


def edited_elsewhere(rows: pd.DataFrame) -> pd.DataFrame:
    """The control: the figure stays, and as many other words give way to as many words of literal renderings.

    Where fewer words lie outside the figure, all of those go. Equal hypotheses get the same edit.
    """
    pairs = dict.fromkeys(zip(rows["hypothesis"], rows["hypothesis_literal"], strict=True))
    stock = np.array([word for natural, literal in pairs for word in words_only_in(literal, natural)])

    def edit(natural: str, literal: str) -> str:
        words, rng = natural.split(), np.random.default_rng(zlib.crc32(natural.encode()))
        outside = shared_places(words, literal.split())
        lost, gained = min(len(words) - len(outside), len(outside)), len(words_only_in(literal, natural))
        start = rng.integers(len(outside) - lost + 1)
        gone, at = outside[start : start + lost], [*outside, len(words)][start]
        new = stock.take(rng.integers(len(stock)) + np.arange(gained), mode="wrap").tolist() if gained else []
        return " ".join(
            [*words[:at], *new, *(word for n, word in enumerate(words) if n >= at and n not in gone)]
        )

    edits = {pair: edit(*pair) if pair[0] != pair[1] else pair[0] for pair in pairs}
    return rows.assign(
        hypothesis=[edits[pair] for pair in zip(rows["hypothesis"], rows["hypothesis_literal"], strict=True)]
    )


def in_literal_half(rows: pd.DataFrame) -> pd.Series:
    """Half of the distinct hypotheses that have a literal rendering: a translator treats equal sentences alike."""
    differing = set(rows["hypothesis"][rows["hypothesis"] != rows["hypothesis_literal"]])
    return rows["hypothesis"].isin(sorted(differing, key=lambda text: (zlib.crc32(text.encode()), text))[::2])


def half_and_half(natural: pd.DataFrame, literal: pd.DataFrame) -> pd.DataFrame:
    return patched(natural, literal[in_literal_half(natural).to_numpy()])


def changed_only(rows: pd.DataFrame, natural: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["hypothesis"].to_numpy() != natural["hypothesis"].to_numpy()]


def patched(rows: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """`rows`, but for those whose id is in `new`, which take their places."""
    return pd.concat([new, rows]).drop_duplicates("id").set_index("id").loc[rows["id"]].reset_index()
