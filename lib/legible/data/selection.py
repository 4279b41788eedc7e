"""Cutting a corpus down to a profile's size."""

import numpy as np
import pandas as pd


def take(corpus: pd.DataFrame, split: str, size: int, seed: int = 0, unit: str = "rows") -> pd.DataFrame:
    """A seeded choice of whole groups from one split, until there are `size` rows or groups (0: all).

    A larger size keeps what a smaller one took.
    """
    rows = corpus[corpus["split"] == split]
    if size:
        sizes = rows.groupby("group", sort=False).size()
        sizes = sizes.iloc[np.random.default_rng(seed).permutation(len(sizes))]
        chosen = sizes.index[:size] if unit == "groups" else sizes.index[sizes.cumsum() - sizes < size]
        rows = rows[rows["group"].isin(chosen)]
    return rows.reset_index(drop=True)
