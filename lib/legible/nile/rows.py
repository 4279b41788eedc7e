"""Views of the inference rows that the experiments need."""

import pandas as pd
from sacrebleu import sentence_chrf

from legible.nile.processors import LABELS


def among(rows: pd.DataFrame, chosen: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["id"].isin(chosen["id"])]


def word_for_word(rows: pd.DataFrame) -> pd.DataFrame:
    """The same rows, with each figure of speech rendered word for word."""
    return rows.assign(hypothesis=rows["hypothesis_literal"])


def traits(rows: pd.DataFrame, corpus: pd.DataFrame) -> pd.DataFrame:
    """What accuracy is resampled and broken down by, for each row, without its text."""
    # For test rows, validation counts as seen too: it was cut from the publisher's training set.
    seen = corpus["premise"][~corpus["split"].isin({"test", *rows["split"]})]
    return rows[["id", "type"]].assign(
        group=pd.factorize(rows["group"])[0],
        unseen_premise=~rows["premise"].isin(seen),
        literal_differs=rows.get("hypothesis_literal", rows["hypothesis"]) != rows["hypothesis"],
    )


def explanation_quality(rows: pd.DataFrame) -> pd.DataFrame:
    """The right label's explanation against the gold one, beside a floor that only copies the input."""
    rows = rows[rows["explanation"] != ""]
    written = rows["t_e"].where(rows["label"] == LABELS[0], rows["t_c"])

    def chrf(texts: pd.Series) -> list[float]:
        return [
            sentence_chrf(text, [gold]).score for text, gold in zip(texts, rows["explanation"], strict=True)
        ]

    return rows[["id"]].assign(
        chrf=chrf(written),
        copy_chrf=chrf(rows["premise"] + " " + rows["hypothesis"]),
        repeated_words=[1 - len(set(words)) / len(words) if words else 1.0 for words in written.str.split()],
        gold_repeated_words=[1 - len(set(words)) / len(words) for words in rows["explanation"].str.split()],
        duplicate=written.duplicated(),
    )
