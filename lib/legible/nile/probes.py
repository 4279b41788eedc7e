"""Changes to a row's explanations, which show whether a classifier uses them."""

import numpy as np
import pandas as pd


def erased(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(t_e="", t_c="")


def swapped(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(t_e=rows["t_c"], t_c=rows["t_e"])


def shuffled(rows: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Each row gets the explanations of another, which is not its twin."""
    groups = pd.factorize(rows["group"])[0]
    order = np.argsort(np.random.default_rng(seed).permutation(groups.max() + 1)[groups], kind="stable")
    lenders = np.roll(order, len(rows) // 2)[order.argsort()]
    return rows.assign(**{text: rows[text].to_numpy()[lenders] for text in ("t_e", "t_c")})
