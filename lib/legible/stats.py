"""One grouped, paired bootstrap, and the statistics that it resamples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    value: float
    lo: float
    hi: float


def resamples(
    groups: ArrayLike, draws: int = 1000, seed: int = 0, trainings: ArrayLike | None = None
) -> list[np.ndarray]:
    """Row numbers for each draw. Whole groups are drawn with replacement, so related rows stay together.

    `trainings` gives each row's training seed. Those are drawn too, independently of the groups.
    """
    rng, times = np.random.default_rng(seed), np.array(1)
    for units in [groups] if trainings is None else [groups, trainings]:
        codes, names = pd.factorize(np.asarray(units), sort=True, use_na_sentinel=False)
        times = times * rng.multinomial(len(names), np.full(len(names), 1 / len(names)), size=draws)[:, codes]
    return [np.repeat(np.arange(len(codes)), drawn) for drawn in times]


def bootstrap(
    *columns: ArrayLike,
    groups: ArrayLike,
    statistic: Callable[..., float] = np.mean,
    draws: int = 1000,
    seed: int = 0,
    trainings: ArrayLike | None = None,
) -> Interval:
    """`statistic(*columns)` and its 95% percentile interval.

    All columns are resampled by the same rows, so a comparison is paired: pass the per-item difference, or
    two columns and a statistic of both. One group says nothing about spread, and gets no interval.
    """
    arrays = [np.asarray(column) for column in columns]
    groups = np.asarray(groups)
    if not len(groups) or any(len(array) != len(groups) for array in arrays):
        raise ValueError("The bootstrap needs at least one row, and one group for each row.")
    value = float(statistic(*arrays))
    if len(pd.unique(groups)) < 2:
        return Interval(value, np.nan, np.nan)
    drawn = np.array(
        [statistic(*(a[rows] for a in arrays)) for rows in resamples(groups, draws, seed, trainings)]
    )
    drawn = drawn[np.isfinite(drawn)]
    lo, hi = np.percentile(drawn, [2.5, 97.5]) if len(drawn) else (np.nan, np.nan)
    return Interval(value, float(lo), float(hi))


def pearson(x: ArrayLike, y: ArrayLike) -> float:
    """Pearson's r over the pairs with both values; NaN where either side is constant."""
    a, b = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    both = np.isfinite(a) & np.isfinite(b)
    if both.sum() < 2 or np.ptp(a[both]) == 0 or np.ptp(b[both]) == 0:
        return np.nan
    return float(np.corrcoef(a[both], b[both])[0, 1])


def spearman(x: ArrayLike, y: ArrayLike) -> float:
    ranks = pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y)}).dropna().rank()
    return pearson(ranks["x"], ranks["y"])


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one. A tie counts a half."""
    marked = np.asarray(positive, dtype=bool)
    ones, zeros = marked.sum(), (~marked).sum()
    ranks = pd.Series(np.asarray(scores)).rank().to_numpy()
    return (ranks[marked].sum() - ones * (ones + 1) / 2) / (ones * zeros) if ones and zeros else np.nan
