"""From per-summary scores to the study's tables. Every interval resamples articles."""

import math

import pandas as pd

from legible.data.levels import LABELS
from legible.data.published import published
from legible.stats import Interval, bootstrap, pearson

FAILED_MISS = 100.0  # a summary without a score misses by the whole scale; it is never skipped
QUALITY = [
    *("rouge_lsum", "bertscore", "consistency", "coherence", "invented_words"),
    *("copied", "repetition", "predicted_easiness", "words"),
]


def with_misses(scores: pd.DataFrame) -> pd.DataFrame:
    """Adds each summary's misses. A measure that the profile lacks the data for is left empty."""
    return scores.reindex(columns=scores.columns.union(QUALITY, sort=False)).assign(
        fre_delta=(scores["fre"] - scores["target"]).abs().fillna(FAILED_MISS),
        textstat_fre_delta=(scores["textstat_fre"] - scores["target"]).abs().fillna(FAILED_MISS),
    )


def control_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each system. `n` counts articles; `lo` and `hi` bound `fre_delta`."""
    rows = []
    for system, group in with_misses(scores).groupby("system", sort=False):
        delta = bootstrap(group["fre_delta"], groups=group["id"])
        rows.append(
            {
                "system": system,
                "n": group["id"].nunique(),
                "fre_delta": delta.value,
                "lo": delta.lo,
                "hi": delta.hi,
            }
            | {f"{formula}_r": pearson(group["target"], group[formula]) for formula in ("fre", "gfi", "cli")}
            | group[["textstat_fre_delta", *QUALITY, "seconds"]].mean().to_dict()
            | {
                "failures": group["fre"].isna().sum(),
                "articles_cut": group["id"][group["article_cut"]].nunique(),
            }
        )
    return pd.DataFrame(rows)


def level_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each system and target. `lo` and `hi` bound the mean `fre`."""
    rows = []
    for (system, target), group in with_misses(scores).groupby(["system", "target"], sort=False):
        ease = bootstrap(group["fre"], groups=group["id"], statistic=lambda fre: pd.Series(fre).mean())
        rows.append(
            {
                "system": system,
                "target": target,
                "n": len(group),
                "fre": ease.value,
                "lo": ease.lo,
                "hi": ease.hi,
            }
            | group[["fre_delta", "gfi", "cli", *QUALITY]].mean().to_dict()
        )
    return pd.DataFrame(rows)


def paired_table(
    scores: pd.DataFrame,
    pairs: list[tuple[str, str]],
    measures: tuple[str, ...] = ("fre_delta", "rouge_lsum"),
) -> pd.DataFrame:
    """Each pair's first system minus its second, on the same articles and targets."""
    by_system = dict(iter(with_misses(scores).set_index(["id", "target"]).groupby("system")))
    rows = []
    for system, against in pairs:
        for measure in measures:
            gap = (by_system[system][measure].astype(float) - by_system[against][measure]).dropna()
            articles = gap.index.get_level_values("id")
            rows.append((system, against, measure, articles.nunique(), *bootstrap(gap, groups=articles)))
    return pd.DataFrame(rows, columns=["system", "against", "measure", "n", "difference", "lo", "hi"])


def correlation(scores: pd.DataFrame, system: str, measure: str) -> Interval:
    """Pearson's r of the target with one of a system's measures."""
    group = scores[scores["system"] == system]
    if group.empty:
        return Interval(math.nan, math.nan, math.nan)
    return bootstrap(group["target"], group[measure], groups=group["id"], statistic=pearson)


def beside_paper(control: pd.DataFrame) -> pd.DataFrame:
    """Adds the paper's figures, for the systems that it has."""
    paper = published("ribeiro2023_control").set_index("system").add_prefix("published_")
    return control.join(paper, on="system")


def curve_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each point of the control curve. `lo` and `hi` bound `fre_r`, resampling articles and seeds."""
    rows = []
    for point, group in scores.groupby(["references", "prompt", "examples"], sort=False):
        r = bootstrap(
            group["target"], group["fre"], groups=group["id"], statistic=pearson, trainings=group["seed"]
        )
        rows.append((*point, (group["fre"] - group["target"]).abs().fillna(FAILED_MISS).mean(), *r))
    return pd.DataFrame(rows, columns=["references", "prompt", "examples", "fre_delta", "fre_r", "lo", "hi"])


def with_labels(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores and labels of the labelled articles, for each system all of whose texts for them have labels."""
    labels = pd.read_csv(LABELS, dtype={"id": str})
    labels["good"] = labels[["true", "point", "clear"]].min(axis=1)
    rows = with_misses(scores)[scores["id"].isin(labels["id"])].merge(
        labels, how="left", on=["id", "crc32"], validate="many_to_one"
    )
    return rows.groupby("system").filter(lambda group: group["good"].notna().all())


def label_table(labelled: pd.DataFrame) -> pd.DataFrame:
    """Percentages for each system and target, and for `all` targets. `lo` and `hi` bound `good`."""
    rows = []
    for system, group in labelled.groupby("system", sort=False):
        for target, part in [("all", group), *group.groupby("target", sort=False)]:
            shares = 100 * part[["true", "point", "clear"]].mean()
            good = bootstrap(100 * part["good"], groups=part["id"])
            rows.append((system, target, part["id"].nunique(), *shares, *good))
    return pd.DataFrame(rows, columns=["system", "target", "n", "true", "point", "clear", "good", "lo", "hi"])


def interval_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each system and measure of `control_table` but its time, with an interval."""
    rows = []
    for system, group in with_misses(scores).groupby("system", sort=False):
        found = {
            f"{formula}_r": correlation(group, str(system), formula) for formula in ("fre", "gfi", "cli")
        }
        for measure in ("fre_delta", "textstat_fre_delta", *QUALITY):
            if len(known := group.dropna(subset=measure)):
                found[measure] = bootstrap(known[measure].astype(float), groups=known["id"])
        rows += [(system, measure, group["id"].nunique(), *interval) for measure, interval in found.items()]
    return pd.DataFrame(rows, columns=["system", "measure", "n", "value", "lo", "hi"])
