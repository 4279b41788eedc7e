"""Comparisons within a published table of TrueSkill beliefs, whose raw judgements are not public.

Each belief is taken as normal and independent of the others. That is all that such a table allows.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from legible.stats import Interval

Z_95 = 1.96


def contrast(first: pd.DataFrame, second: pd.DataFrame, criterion: str) -> Interval:
    """The mean μ of the `first` rows less that of the `second`, and the 95% interval that their σ imply."""
    gap = first[f"{criterion}_mu"].mean() - second[f"{criterion}_mu"].mean()
    sigma = np.hypot(*(np.linalg.norm(rows[f"{criterion}_sigma"]) / len(rows) for rows in (first, second)))
    return Interval(gap, gap - Z_95 * sigma, gap + Z_95 * sigma)


def every_pair(table: pd.DataFrame, criteria: list[str]) -> pd.DataFrame:
    """Each pair of rows: the difference in μ, its σ, and whether it exceeds that σ, or its 95% interval."""
    rows = [
        (criterion, a["system"], a["target"], b["system"], b["target"])
        + (
            a[f"{criterion}_mu"] - b[f"{criterion}_mu"],
            np.hypot(a[f"{criterion}_sigma"], b[f"{criterion}_sigma"]),
        )
        for criterion in criteria
        for a, b in combinations(table.to_dict("records"), 2)
    ]
    names = ["criterion", "system", "target", "against", "against_target", "difference", "sigma"]
    pairs = pd.DataFrame(rows, columns=names)
    sigmas = pairs["difference"].abs() / pairs["sigma"]
    return pairs.assign(exceeds_sigma=sigmas > 1, clear=sigmas > Z_95)
