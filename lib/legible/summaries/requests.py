"""Which summaries to ask for."""

from collections.abc import Sequence

import pandas as pd

from legible.text import fre_or_nan


def at_every_target(articles: pd.DataFrame, targets: Sequence[int]) -> pd.DataFrame:
    """One request for each article and target: `id target article reference`.

    Of several summaries, the reference is the nearest in reading ease. In the Levels corpus it is CNN's
    highlights, as in the paper, and `levelled` is the corpus's summary for the nearest level.
    """
    requests = []
    for _, versions in articles.groupby("group", sort=False):
        levelled = "level" in versions
        ease = versions["level"] if levelled else versions["summary"].map(fre_or_nan).fillna(float("inf"))
        first = versions.iloc[0]
        for target in targets:
            summary = versions["summary"].iloc[(ease - target).abs().argmin()]
            texts = (
                {"reference": first["highlights"], "levelled": summary}
                if levelled
                else {"reference": summary}
            )
            requests.append({"id": first["id"], "target": target, "article": first["article"], **texts})
    return pd.DataFrame(requests)
