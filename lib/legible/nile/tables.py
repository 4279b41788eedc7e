"""From predictions to accuracies, in percent. Every interval resamples groups of twins, and a gap's also seeds."""

from typing import Any

import numpy as np
import pandas as pd

from legible.stats import Interval, bootstrap

UNKNOWN = Interval(np.nan, np.nan, np.nan)
SIGNS = (1, -1, -1, 1)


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
    for values, cell in predictions.groupby(keys, sort=False):
        rows, collapsed, usable = by_row(cell), cell.groupby("seed")["collapsed"].first(), _usable(cell)
        accuracy = mean_of(rows["right"], rows["group"])
        table.append(
            dict(zip(keys, values, strict=True))
            | {"seeds": (~collapsed).sum(), "n": cell["id"].nunique()}
            | {"accuracy": accuracy.value, "lo": accuracy.lo, "hi": accuracy.hi}
            | {"unseen_premise_accuracy": rows["right"][rows["unseen_premise"]].mean()}
            | {"macro_accuracy": rows.groupby("type")["right"].mean().mean()}
            | {"validation_accuracy": usable.filter(["validation_accuracy"]).mean().mean()}
            | {"seed_sd": usable.groupby("seed")["right"].mean().std()}
            | {"collapsed": collapsed.sum(), "rows_cut": cell["id"][cell["cut"]].nunique()}
        )
    return pd.DataFrame(table)


def _over_rows_and_seeds(sides: list[pd.DataFrame], groups: pd.Series) -> Interval:
    """Each side has a column for each of its seeds. A draw takes groups of rows, and seeds.

    Sides that have the same seeds are paired by them, since one classifier may stand behind both.
    """
    if groups.empty:
        return UNKNOWN
    rng, right = np.random.default_rng(0), [side.loc[groups.index].to_numpy() for side in sides]
    seeds = [tuple(side.columns) for side in sides]

    def gap(rows: np.ndarray, resampled: bool = True) -> float:
        drawn = {
            trained: rng.choice(len(trained), len(trained), replace=resampled)
            for trained in dict.fromkeys(seeds)
        }
        means = [side[rows][:, drawn[trained]].mean() for side, trained in zip(right, seeds, strict=True)]
        return float(np.dot(SIGNS[: len(means)], means))

    every_row = np.arange(len(groups))
    return bootstrap(every_row, groups=groups, statistic=gap)._replace(value=gap(every_row, resampled=False))


def accuracy_gap(*predictions: pd.DataFrame) -> dict[str, Any]:
    """The first predictions' accuracy minus the second's, paired by row. Given four, that gap minus the next."""
    sides = [_usable(side).pivot(index="id", columns="seed", values="right") for side in predictions]
    gap: pd.Series = sum(sign * side.mean(axis=1) for sign, side in zip(SIGNS, sides, strict=False))
    interval = _over_rows_and_seeds(sides, by_row(predictions[0])["group"][gap.dropna().index])
    seeds = min(len(side.columns) for side in sides)
    return {
        "seeds": seeds,
        "n": gap.count(),
        "difference": interval.value,
        "lo": interval.lo,
        "hi": interval.hi,
    }


def movement(changed: pd.DataFrame, original: pd.DataFrame) -> dict[str, Any]:
    """How far one classifier's predictions move when its rows are changed."""
    changed = original.drop(columns=["predicted", "entailment"]).merge(
        changed[["id", "predicted", "entailment"]]
    )
    both = _usable(changed).merge(original, on="id", suffixes=("", "_before"))
    return {
        "flipped": 100 * (both["predicted"] != both["predicted_before"]).mean(),
        "probability_moved": 100 * (both["entailment"] - both["entailment_before"]).abs().mean(),
        **accuracy_gap(changed, original),
    }


def quality_table(quality: pd.DataFrame) -> pd.DataFrame:
    """A row for each source of explanations, with its lead in chrF over a copy of the input."""
    table, copy = [], quality[quality["source"] == "copy"].set_index("id")["chrf"]
    for source, texts in quality.query("source != 'gold'").set_index("id").groupby("source", sort=False):
        lead = UNKNOWN if source == "in_fold" else mean_of(texts["chrf"] - copy, texts["group"])
        means = texts[["chrf", "repeated_words", "recited"]].mean()
        table.append(
            {
                "source": source,
                "n": len(texts),
                **means,
                "over_copy": lead.value,
                "lo": lead.lo,
                "hi": lead.hi,
            }
        )
    return pd.DataFrame(table)


def soundness(quality: pd.DataFrame, labels: pd.DataFrame) -> list[dict[str, Any]]:
    """The shares of fluent and of sound explanations, for each language and source that has labelled texts."""
    table, labelled = [], quality.merge(labels, on=["id", "crc32"])
    if "generated" in labelled["source"].to_numpy():
        for (language, source), texts in labelled.groupby(["language", "source"]):
            sound, lo, hi = mean_of(100 * texts["sound"], texts["group"])
            shares = {"fluent": 100 * texts["fluent"].mean(), "sound": sound, "lo": lo, "hi": hi}
            table.append({"language": language, "source": source, "n": len(texts), **shares})
    return table


def leakage_adjusted(
    with_both: pd.DataFrame, pair_only: pd.DataFrame, explanations_only: pd.DataFrame
) -> dict[str, Any]:
    """What explanations add where they give the label away, where they do not, and the mean of the two."""
    rows = _usable(with_both).merge(
        _usable(pair_only)[["id", "seed", "right"]], on=["id", "seed"], suffixes=("", "_without")
    )
    gain = rows["right"] - rows["right_without"]
    leaks = rows["id"].map(by_row(explanations_only)["right"] > 50).eq(True)

    def mean_of_both(gain: np.ndarray, leaks: np.ndarray) -> float:
        return (gain[leaks].mean() + gain[~leaks].mean()) / 2 if 0 < leaks.sum() < len(leaks) else np.nan

    found = UNKNOWN
    if leaks.any():
        found = bootstrap(gain, leaks, groups=rows["group"], trainings=rows["seed"], statistic=mean_of_both)
    parts = {
        "leaking": 100 * leaks.mean(),
        "gain_if_leaking": gain[leaks].mean(),
        "gain_if_not": gain[~leaks].mean(),
    }
    return {"n": rows["id"].nunique(), **parts, "difference": found.value, "lo": found.lo, "hi": found.hi}
