"""The ratings frame, unfolded into one row for each system shown and for each pair compared.

A judgement lists the systems in `shown` ("a|b|c"), and names `best` and `worst` by position ("A", or "AB"
for a tie). Positions stay text through a CSV file, whatever the systems are called.
"""

from itertools import combinations
from string import ascii_uppercase as POSITIONS

import numpy as np
import pandas as pd

NEEDED = ["criterion", "item", "rater", "shown", "best", "worst", "status"]


def checked(ratings: pd.DataFrame) -> pd.DataFrame:
    """The frame with rows numbered from 0, and with the labels that `pd.read_csv` made numbers as text."""
    if missing := [name for name in NEEDED if name not in ratings]:
        raise ValueError(f"The ratings have no column {', '.join(missing)}. Read them with read_ratings.")
    labels = {name: ratings[name].map(str) for name in NEEDED}
    return ratings.assign(**labels).reset_index(drop=True)


def appearances(ratings: pd.DataFrame) -> pd.DataFrame:
    """One row for each system in each judgement; `score` is 1 for best, -1 for worst, otherwise 0.

    An invalid answer is an appearance that scores 0, as in ReproHum's published scores.
    """
    ratings = checked(ratings)
    counted = ratings.loc[ratings["status"].isin(["ok", "invalid"]), NEEDED]
    rows = []
    for number, criterion, item, rater, shown, best, worst, status in counted.itertuples():
        systems, valid = shown.split("|"), status == "ok"
        for position, system in zip(POSITIONS, systems, strict=False):
            score = (position in best) - (position in worst) if valid else 0
            rows.append((number, criterion, item, rater, len(systems), position, system, score, valid))
    names = ["judgement", "criterion", "item", "rater", "size", "position", "system", "score", "valid"]
    return pd.DataFrame(rows, columns=names).astype({"judgement": int, "score": int, "valid": bool})


def comparisons(ratings: pd.DataFrame) -> pd.DataFrame:
    """One row for each pair that a valid judgement orders; `outcome` is 1 if `first` won, 0 for a tie, or -1.

    Two systems that were neither best nor worst were not compared, which is not a tie.
    """
    ratings = checked(ratings)
    valid = ratings.loc[ratings["status"] == "ok", NEEDED]
    rows = []
    for number, criterion, item, rater, shown, best, worst, _ in valid.itertuples():
        placed = sorted(zip(shown.split("|"), POSITIONS, strict=False))
        for (first, p), (second, q) in combinations(placed, 2):
            if p in best + worst or q in best + worst:
                lead = (p in best) - (p in worst) - (q in best) + (q in worst)
                rows.append((number, criterion, item, rater, first, second, np.sign(lead)))
    names = ["judgement", "criterion", "item", "rater", "first", "second", "outcome"]
    return pd.DataFrame(rows, columns=names).astype({"judgement": int, "outcome": int})


def item_totals(shown: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, pd.Index, pd.Index]:
    """One criterion's `appearances` as item × system arrays of net score and of times shown, with labels."""
    item, items = pd.factorize(shown["item"])
    system, systems = pd.factorize(shown["system"], sort=True)
    net, times = np.zeros((2, len(items), len(systems)))
    np.add.at(net, (item, system), shown["score"].to_numpy())
    np.add.at(times, (item, system), 1)
    return net, times, items, systems


def best_worst(net: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Times best minus times worst, as a percentage of appearances; NaN for a system that was not shown."""
    with np.errstate(invalid="ignore"):
        return 100 * net.sum(axis=0) / times.sum(axis=0)
