"""From predictions to accuracies, in percent. Every interval resamples groups of twins."""

from typing import Any

import numpy as np
import pandas as pd

from legible.stats import Interval, bootstrap

UNKNOWN = Interval(np.nan, np.nan, np.nan)
THRESHOLDS = (0, 50, 60)


def _usable(predictions: pd.DataFrame) -> pd.DataFrame:
    """A collapsed run is never averaged in."""
    usable = predictions[~predictions["collapsed"]]
    return usable.assign(right=100.0 * (usable["predicted"] == usable["label"]))


def by_row(predictions: pd.DataFrame) -> pd.DataFrame:
    """Each row's accuracy over the seeds."""
    traits = dict.fromkeys(("group", "type", "unseen_premise"), "first")
    return _usable(predictions).groupby("id").agg({"right": "mean", **traits})


def mean_of(values: pd.Series, groups: pd.Series) -> Interval:
    values = values.dropna()
    return bootstrap(values, groups=groups[values.index]) if len(values) else UNKNOWN


def accuracy_table(predictions: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """A row for each combination of `keys`. `seeds` counts the runs used, `collapsed` those left out."""
    table = []
    for values, own in predictions.groupby(keys, sort=False):
        rows, collapsed, usable = by_row(own), own.groupby("seed")["collapsed"].first(), _usable(own)
        accuracy = mean_of(rows["right"], rows["group"])
        table.append(
            dict(zip(keys, values, strict=True))
            | {"seeds": (~collapsed).sum(), "n": own["id"].nunique()}
            | {"accuracy": accuracy.value, "lo": accuracy.lo, "hi": accuracy.hi}
            | {"unseen_premise_accuracy": rows["right"][rows["unseen_premise"]].mean()}
            | {"macro_accuracy": rows.groupby("type")["right"].mean().mean()}
            | {"validation_accuracy": usable.filter(["validation_accuracy"]).mean().mean()}
            | {"seed_sd": usable.groupby("seed")["right"].mean().std()}
            | {"collapsed": collapsed.sum(), "rows_cut": own["id"][own["cut"]].nunique()}
        )
    return pd.DataFrame(table)


def accuracy_gap(*predictions: pd.DataFrame) -> dict[str, Any]:
    """The first predictions' accuracy less the second's, paired by row. Given four, that gap less the next."""
    rows = list(map(by_row, predictions))
    gap: pd.Series = sum(sign * own["right"] for sign, own in zip((1, -1, -1, 1), rows, strict=False))
    interval = mean_of(gap, rows[0]["group"])
    seeds = min(side["seed"][~side["collapsed"]].nunique() for side in predictions)
    return {
        "seeds": seeds,
        "n": gap.count(),
        "difference": interval.value,
        "lo": interval.lo,
        "hi": interval.hi,
    }


def movement(changed: pd.DataFrame, original: pd.DataFrame) -> dict[str, Any]:
    """How far one classifier's predictions move when its rows are changed."""
    both = _usable(changed).merge(original, on=["id", "seed"], suffixes=("", "_before"))
    return {
        "flipped": 100 * (both["predicted"] != both["predicted_before"]).mean(),
        "probability_moved": 100 * (both["entailment"] - both["entailment_before"]).abs().mean(),
        **accuracy_gap(changed, original),
    }


def quality_table(quality: pd.DataFrame, traits: pd.DataFrame) -> pd.DataFrame:
    """A row for each source of explanations, with its lead in chrF over a copy of the input."""
    groups, table = traits.set_index("id")["group"], []
    sources = {
        name: own.drop(columns="source").set_index("id")
        for name, own in quality.groupby("source", sort=False)
    }
    for name, own in sources.items():
        lead = mean_of(own["chrf"] - sources["copy"]["chrf"], groups)
        table.append(
            {
                "source": name,
                "n": len(own),
                **own.mean(),
                "over_copy": lead.value,
                "lo": lead.lo,
                "hi": lead.hi,
            }
        )
    return pd.DataFrame(table)


def accuracy_at(predictions: pd.DataFrame, quality: pd.DataFrame) -> list[dict[str, Any]]:
    """The share of rows with the right label and an explanation score, of one source, at each threshold or over."""
    rows, score = by_row(predictions), quality.set_index("id")[["chrf", "bertscore"]].mean(axis=1)
    found = {least: mean_of(rows["right"] * (score >= least), rows["group"]) for least in THRESHOLDS}
    return [
        {"threshold": least, "n": len(score), "accuracy": own.value, "lo": own.lo, "hi": own.hi}
        for least, own in found.items()
    ]
