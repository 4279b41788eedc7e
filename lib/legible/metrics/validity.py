"""How well the automatic metrics agree with people."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from legible.stats import auc, bootstrap, pearson, spearman


def share_ordered(gaps: np.ndarray, rated_gaps: np.ndarray) -> float:
    """Of pairs of texts, the share whose gap in the metric has the sign of people's. A tie counts half."""
    return float(np.mean(1 + np.sign(gaps) * np.sign(rated_gaps)) / 2)


STATISTICS: dict[str, Callable[..., float]] = {
    "pearson": pearson,
    "spearman": spearman,
    "auc": lambda metric, rated: auc(rated == 1, metric),  # full marks against the rest
    "pairs": share_ordered,
}


def held_out(rated: pd.DataFrame, split: str, one_in: int = 2) -> pd.DataFrame:
    """One group in so many, in order of id: `validation` to choose a metric on, or others to `test` it on."""
    groups = sorted(set(rated["group"]))[["validation", "test"].index(split) :: one_in]
    return rated[rated["group"].isin(groups)].reset_index(drop=True)


def gaps_within(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each text's scores minus those of the last one with the same `by`, where people rate the two differently."""
    gaps = scores.drop(columns="id").set_index("group").groupby(scores[by].to_numpy()).diff().reset_index()
    return gaps[gaps["rated_easiness"].fillna(0) != 0]


def validity_table(scores: pd.DataFrame, data: str, criteria: dict[str, str], statistic: str) -> pd.DataFrame:
    """Each metric's agreement with the criterion that it stands for. Intervals resample groups."""
    rows = []
    for metric, criterion in criteria.items():
        known = scores.dropna(subset=metric)
        columns = known[metric], known[f"rated_{criterion}"]
        found = bootstrap(*columns, groups=known["group"], statistic=STATISTICS[statistic])
        rows.append((metric, data, len(known), statistic, *found, criterion))
    return pd.DataFrame(rows, columns=["metric", "data", "n", "statistic", "value", "lo", "hi", "criterion"])


def lead_over(scores: pd.DataFrame, metric: str, baseline: str, criterion: str, statistic: str) -> dict:
    """How much better than `baseline` a metric agrees with people, on the same texts."""
    agree, known = STATISTICS[statistic], scores.dropna(subset=[metric, baseline])

    def lead(ours: np.ndarray, plain: np.ndarray, rated: np.ndarray) -> float:
        return agree(ours, rated) - agree(plain, rated)

    columns = known[metric], known[baseline], known[f"rated_{criterion}"]
    difference, lo, hi = bootstrap(*columns, groups=known["group"], statistic=lead)
    names = {"metric": metric, "against": baseline, "criterion": criterion, "n": len(known)}
    return names | {"difference": difference, "lo": lo, "hi": hi}
