"""Cross-fitting: no row is explained by a generator that was trained on it, or on its twin."""

import zlib
from collections.abc import Sequence

import pandas as pd

from legible.nile.processors import LABELS, PAIR


def with_folds(train: pd.DataFrame, *scored: pd.DataFrame, explained: int = 2) -> pd.DataFrame:
    """All rows, with a `fold` that twins share. Groups are dealt in turn, so the two folds are alike in size.

    The `scored` rows go only to the first `explained` folds, which are those that get a generator.
    """
    dealt = []
    for rows, folds in [(train, 2), *((rows, explained) for rows in scored)]:
        groups = sorted(set(rows["group"]), key=lambda group: (zlib.crc32(str(group).encode()), str(group)))
        dealt.append(rows.assign(fold=rows["group"].map({g: turn % folds for turn, g in enumerate(groups)})))
    return pd.concat(dealt, ignore_index=True).drop_duplicates("id")


def out_of_fold(rows: pd.DataFrame, fold: int, labels: Sequence[str] = LABELS) -> pd.DataFrame:
    """What the generator of a fold is trained on: the other fold's training rows that have those labels."""
    chosen = (rows["split"] == "train") & rows["label"].isin(labels) & (rows["fold"] != fold)
    return rows.loc[chosen, [*PAIR, "label", "explanation"]]
