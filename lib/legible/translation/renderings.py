"""The Korean rows with their figures of speech rendered word for word, and examples of that."""

import pandas as pd


def word_for_word(rows: pd.DataFrame) -> pd.DataFrame:
    """The same rows, with each figure of speech rendered word for word."""
    return rows.assign(hypothesis=rows["hypothesis_literal"])


def gallery(english: pd.DataFrame, korean: pd.DataFrame, each: int = 2) -> pd.DataFrame:
    """For each type of figure, a few hypotheses in English and in both Korean renderings, with a gloss."""
    rows = pd.DataFrame(
        {
            "type": english["type"],
            "english": english["hypothesis"],
            "natural": korean["hypothesis"],
            "literal": korean["hypothesis_literal"],
            "literal_reads_as": korean["literal_gloss"],
        }
    )
    rows = rows[rows["natural"] != rows["literal"]].drop_duplicates("english")
    return rows.groupby("type").head(each).sort_values("type", kind="stable")
