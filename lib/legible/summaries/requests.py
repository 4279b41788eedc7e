"""Which summaries to ask for."""

from collections.abc import Sequence

import pandas as pd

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
