"""From per-summary scores to the study's tables. Every interval resamples articles."""

import pandas as pd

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
    for system, own in with_misses(scores).groupby("system", sort=False):
        delta = bootstrap(own["fre_delta"], groups=own["id"])
        rows.append(
            {
                "system": system,
                "n": own["id"].nunique(),
                "fre_delta": delta.value,
                "lo": delta.lo,
                "hi": delta.hi,
            }
            | {f"{formula}_r": pearson(own["target"], own[formula]) for formula in ("fre", "gfi", "cli")}
            | own[["textstat_fre_delta", *QUALITY, "seconds"]].mean().to_dict()
            | {"failures": own["fre"].isna().sum(), "articles_cut": own["id"][own["article_cut"]].nunique()}
        )
    return pd.DataFrame(rows)


def level_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each system and target. `lo` and `hi` bound the mean `fre`."""
    rows = []
    for (system, target), own in with_misses(scores).groupby(["system", "target"], sort=False):
        ease = bootstrap(own["fre"], groups=own["id"], statistic=lambda fre: pd.Series(fre).mean())
        rows.append(
            {
                "system": system,
                "target": target,
                "n": len(own),
                "fre": ease.value,
                "lo": ease.lo,
                "hi": ease.hi,
            }
            | own[["fre_delta", "gfi", "cli", *QUALITY]].mean().to_dict()
        )
    return pd.DataFrame(rows)


def paired_table(
    scores: pd.DataFrame,
    pairs: list[tuple[str, str]],
    measures: tuple[str, ...] = ("fre_delta", "rouge_lsum"),
) -> pd.DataFrame:
    """Each pair's first system less its second, on the same articles and targets."""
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
    own = scores[scores["system"] == system]
    return bootstrap(own["target"], own[measure], groups=own["id"], statistic=pearson)


def easiest_less(scores: pd.DataFrame, system: str, measure: str, others: list[int]) -> Interval:
    """A system's measure at the easiest target, less its mean at the `others`, article by article."""
    own = scores[scores["system"] == system].pivot_table(measure, "id", "target")
    gap = own[own.columns.max()] - own[others].mean(axis=1)
    return bootstrap(gap, groups=gap.index)


def interval_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each system and measure of `control_table` but its time, with an interval."""
    rows = []
    for system, own in with_misses(scores).groupby("system", sort=False):
        found = {f"{formula}_r": correlation(own, str(system), formula) for formula in ("fre", "gfi", "cli")}
        for measure in ("fre_delta", "textstat_fre_delta", *QUALITY):
            if len(known := own.dropna(subset=measure)):
                found[measure] = bootstrap(known[measure].astype(float), groups=known["id"])
        rows += [(system, measure, own["id"].nunique(), *interval) for measure, interval in found.items()]
    return pd.DataFrame(rows, columns=["system", "measure", "n", "value", "lo", "hi"])
