"""From predictions to accuracies, in percent. Every interval resamples groups of twins."""

import numpy as np
import pandas as pd

from legible.stats import Interval, bootstrap

UNKNOWN = Interval(np.nan, np.nan, np.nan)


def by_row(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each row's accuracy over the seeds that did not collapse. A collapsed run is never averaged in."""
    usable = predictions[~predictions["collapsed"]]
    usable = usable.assign(right=100.0 * (usable["predicted"] == usable["label"]))
    traits = dict.fromkeys(("group", "type", "unseen_premise"), "first")
    return usable.groupby("id").agg({"right": "mean", **traits})


def accuracy_table(predictions: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each combination of `keys`. `seeds` counts the runs used, `collapsed` those left out."""
    table = []
    for values, own in predictions.groupby(keys, sort=False):
        rows, collapsed = by_row(own), own.groupby("seed")["collapsed"].first()
        accuracy = bootstrap(rows["right"], groups=rows["group"]) if len(rows) else UNKNOWN
        table.append(
            dict(zip(keys, values, strict=True))
            | {"seeds": (~collapsed).sum(), "n": own["id"].nunique()}
            | {"accuracy": accuracy.value, "lo": accuracy.lo, "hi": accuracy.hi}
            | {"unseen_premise_accuracy": rows["right"][rows["unseen_premise"]].mean()}
            | {"macro_accuracy": rows.groupby("type")["right"].mean().mean()}
            | {"collapsed": collapsed.sum(), "rows_cut": own["id"][own["cut"]].nunique()}
        )
    return pd.DataFrame(table)


def accuracy_gap(predictions: pd.DataFrame, against: pd.DataFrame) -> dict[str, float]:
    """The first predictions' accuracy less the second's, paired by row."""
    first, second = by_row(predictions), by_row(against)
    gap = (first["right"] - second["right"]).dropna()
    interval = bootstrap(gap, groups=first["group"][gap.index]) if len(gap) else UNKNOWN
    seeds = min(side["seed"][~side["collapsed"]].nunique() for side in (predictions, against))
    return {"seeds": seeds, "n": len(gap), "difference": interval.value, "lo": interval.lo, "hi": interval.hi}
