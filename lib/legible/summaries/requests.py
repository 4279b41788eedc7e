"""Which articles to learn from, and which summaries to ask for."""

from collections.abc import Sequence

import pandas as pd

from legible.data.selection import take
from legible.text import fre_or_nan


def at_every_target(articles: pd.DataFrame, targets: Sequence[int]) -> pd.DataFrame:
    """One request for each article and target. Of several references, it takes the nearest in reading ease."""
    requests = []
    for _, versions in articles.groupby("group", sort=False):
        ease = versions["summary"].map(fre_or_nan).fillna(float("inf"))
        for target in targets:
            reference = versions["summary"].iloc[(ease - target).abs().argmin()]
            requests.append((versions["id"].iloc[0], target, versions["article"].iloc[0], reference))
    return pd.DataFrame(requests, columns=["id", "target", "article", "reference"])


def both_tails(corpus: pd.DataFrame, size: int) -> pd.DataFrame:
    """The training rows with the easiest and the hardest references, half of each (0: all)."""
    rows = corpus[corpus["split"] == "train"]
    order = rows["summary"].map(fre_or_nan).dropna().sort_values(kind="stable").index
    if 0 < size < len(order):
        order = order[: size // 2].append(order[size // 2 - size :])
    return rows.loc[order.sort_values()].reset_index(drop=True)


def scored_last(corpus: pd.DataFrame, size: int) -> pd.DataFrame:
    """The validation articles that a run would score last, so that what is tuned on them is scored on others."""
    rows = take(corpus, "validation", 0)
    others = rows["group"].nunique() - size
    if others > 0:
        rows = rows[~rows["group"].isin(take(corpus, "validation", others, unit="groups")["group"])]
    return rows.reset_index(drop=True)
