"""Cross-fitting: no row is explained by a generator that was trained on it, or on its twin."""

import zlib

import pandas as pd

from legible.nile.processors import LABELS

FOLDS = (0, 1)


def deal(training: pd.DataFrame, *others: pd.DataFrame) -> pd.DataFrame:
    """All rows, with a `fold` that twins share. Groups are dealt in turn, so the folds are alike in size."""
    dealt = []
    for rows in (training, *others):
        groups = sorted(set(rows["group"]), key=lambda group: (zlib.crc32(str(group).encode()), str(group)))
        dealt.append(
            rows.assign(fold=rows["group"].map({g: turn % len(FOLDS) for turn, g in enumerate(groups)}))
        )
    return pd.concat(dealt, ignore_index=True).drop_duplicates("id")


def lessons(rows: pd.DataFrame, label: str, fold: int) -> pd.DataFrame:
    """What the generator for `label` and `fold` learns from: that label's training rows in the other fold."""
    return rows[(rows["split"] == "train") & (rows["label"] == label) & (rows["fold"] != fold)]


def in_fold(rows: pd.DataFrame, fold: int) -> pd.DataFrame:
    return rows[rows["fold"] == fold]


def with_explanations(rows: pd.DataFrame, written: dict[str, list[pd.DataFrame]]) -> pd.DataFrame:
    """Adds `t_e` and `t_c`, from what each label's generators wrote for their folds."""
    t_e, t_c = (rows["id"].map(pd.concat(written[label]).set_index("id")["text"]) for label in LABELS)
    return rows.assign(t_e=t_e, t_c=t_c)
