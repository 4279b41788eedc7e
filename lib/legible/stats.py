"""One grouped, paired bootstrap."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


class Interval(NamedTuple):
    value: float
    lo: float
    hi: float


def resamples(groups: ArrayLike, draws: int = 1000, seed: int = 0) -> list[np.ndarray]:
    """Row numbers for each draw. Whole groups are drawn with replacement, so related rows stay together."""
    codes, names = pd.factorize(np.asarray(groups), sort=True, use_na_sentinel=False)
    rng = np.random.default_rng(seed)
    rows = np.arange(len(codes))
    times = rng.multinomial(len(names), np.full(len(names), 1 / len(names)), size=draws)
    return [np.repeat(rows, drawn[codes]) for drawn in times]


def bootstrap(
    *columns: ArrayLike,
    groups: ArrayLike,
    statistic: Callable[..., float] = np.mean,
    draws: int = 1000,
    seed: int = 0,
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
    drawn = np.array([statistic(*(a[rows] for a in arrays)) for rows in resamples(groups, draws, seed)])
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
