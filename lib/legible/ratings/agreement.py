"""How far a set of judgements can be trusted: counts, agreement, reliability, position bias, raters."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from legible.data.ratings import STATUSES
from legible.ratings.judgements import appearances, best_worst, checked, comparisons, item_totals
from legible.stats import bootstrap, pearson


def count_judgements(ratings: pd.DataFrame) -> pd.DataFrame:
    """For each criterion: answers by status, valid answers with a tie, and pairs that were never compared."""
    ratings, pairs = checked(ratings), comparisons(ratings)
    table = []
    for criterion, rows in ratings.groupby("criterion"):
        judged = pairs[pairs["criterion"] == criterion]
        systems = rows["shown"].str.split("|").explode().nunique()
        table.append(
            {
                "criterion": criterion,
                "answers": len(rows),
                **{status: int((rows["status"] == status).sum()) for status in STATUSES},
                "ties": judged.loc[judged["outcome"] == 0, "judgement"].nunique(),
                "never_met": systems * (systems - 1) // 2 - len(judged.drop_duplicates(["first", "second"])),
                "systems": systems,
                "items": rows["item"].nunique(),
                "raters": rows["rater"].nunique(),
                "simulated": int(rows["simulated"].sum()),
            }
        )
    return pd.DataFrame(table)


def nominal_alpha(units: Iterable[Iterable[object]]) -> float:
    """Krippendorff's α from the labels given to each unit; NaN if no two labels can be compared or differ."""
    from nltk.metrics.agreement import AnnotationTask  # importing nltk takes seconds

    paired = [labels for labels in map(list, units) if len(labels) > 1]
    data = [(coder, unit, label) for unit, labels in enumerate(paired) for coder, label in enumerate(labels)]
    return float(AnnotationTask(data).alpha()) if len({label for *_, label in data}) > 1 else np.nan


def krippendorff_alpha(ratings: pd.DataFrame) -> pd.DataFrame:
    """α for each criterion. A unit is a pair of systems on one item, labelled win, tie or loss by a rater."""
    # A rater who met a pair twice, beside different systems, must not count as agreeing with another.
    pairs = comparisons(ratings).drop_duplicates(["criterion", "item", "first", "second", "rater"])
    table = []
    for criterion, rows in pairs.groupby("criterion"):
        units = [unit.to_numpy() for _, unit in rows.groupby(["item", "first", "second"])["outcome"]]
        units = [unit for unit in units if len(unit) > 1]
        # Each unit enters from both sides, or α would depend on which system's name sorts first.
        table.append((criterion, len(units), nominal_alpha(units + [-unit for unit in units])))
    return pd.DataFrame(table, columns=["criterion", "units", "alpha"])


def split_half(ratings: pd.DataFrame, *, splits: int = 200, seed: int = 0) -> pd.DataFrame:
    """Mean correlation `r` of best-worst scores between random halves of the items.

    `reliability` is the Spearman-Brown estimate for the whole study, and 0 where `r` is negative.
    """
    table = []
    for criterion, rows in appearances(ratings).groupby("criterion"):
        net, times, items, systems = item_totals(rows)
        rng = np.random.default_rng(seed)
        halves = (np.array_split(rng.permutation(len(items)), 2) for _ in range(splits))
        scores = ((best_worst(net[a], times[a]), best_worst(net[b], times[b])) for a, b in halves)
        r = pd.Series([pearson(a, b) for a, b in scores]).mean()
        table.append((criterion, len(items), len(systems), r, 0.0 if r < 0 else 2 * r / (1 + r)))
    return pd.DataFrame(table, columns=["criterion", "items", "systems", "r", "reliability"])


def position_bias(ratings: pd.DataFrame, *, draws: int = 1000, seed: int = 0) -> pd.DataFrame:
    """The best-worst score of each place on the screen, which is 0 without bias, and its 95% interval."""
    shown = appearances(ratings[ratings["ordered"].astype(bool)])
    table = []
    for labels, rows in shown[shown["valid"]].groupby(["criterion", "size", "position"]):
        score = rows["score"].to_numpy()
        bias = bootstrap(100 * score, groups=pd.factorize(rows["item"])[0], draws=draws, seed=seed)
        table.append((*labels, len(rows), np.mean(score > 0), np.mean(score < 0), *bias))
    names = ["criterion", "size", "position", "n", "best_share", "worst_share", "bias", "lo", "hi"]
    return pd.DataFrame(table, columns=names)


def failed_checks(ratings: pd.DataFrame) -> set[str]:
    """The raters who failed at least half of their attention checks."""
    checks = checked(ratings).query("status in ['check_passed', 'check_failed']")
    share = (checks["status"] == "check_failed").groupby(checks["rater"]).mean()
    return set(share.index[share >= 0.5])


def screen_raters(ratings: pd.DataFrame, *, min_judgements: int = 10, min_seconds: float = 5) -> pd.DataFrame:
    """One row for each rater, with `flagged` and its `reason`. Nobody is removed: see `set_aside`.

    `careless` marks those flagged for their conduct. Disagreeing with the others is only an opinion.
    """
    ratings = checked(ratings)
    rater, status = ratings["rater"], ratings["status"]
    counts = pd.crosstab(rater, status).reindex(index=rater.unique(), columns=STATUSES, fill_value=0)
    places = ratings[(status == "ok") & ratings["ordered"].astype(bool)].value_counts(["rater", "best"])
    placed, same = (places.groupby("rater").agg(how).reindex(counts.index) for how in ("sum", "max"))
    seconds = ratings.groupby("rater", sort=False)["seconds"].median()
    reasons = pd.DataFrame(
        {
            "failed checks": counts.index.isin(failed_checks(ratings)),
            "mostly invalid": counts["invalid"] > counts["ok"],
            "one position": (placed >= min_judgements) & (same / placed >= 0.95),
            "too fast": seconds < min_seconds,
        }
    )
    # Where the systems never change places, to pick one place is to prefer one system.
    shuffled = ratings["shown"].nunique() > ratings["shown"].str.split("|").map(frozenset).nunique()
    careless = (reasons if shuffled else reasons.drop(columns="one position")).any(axis=1)
    trusted = ~careless  # only they are the yardstick, or a careless majority would be
    agrees = _agreement_with_others(ratings, trusted).groupby(rater, sort=False)
    total, judged, mean = agrees.sum(), agrees.count(), agrees.mean()
    others = (total[trusted].sum() - total * trusted) / (judged[trusted].sum() - judged * trusted)
    # Near chance is not enough: when the systems are alike, every rater is near chance.
    margin = 2.33 * agrees.std().clip(lower=0.25) / np.sqrt(judged)
    stray = (judged >= min_judgements) & (mean < others - margin) & (mean < 0.5 + margin)
    reasons.insert(3, "disagrees with the others", stray)
    table = {
        "n": counts["ok"],
        "invalid": counts["invalid"],
        "checks": counts["check_passed"] + counts["check_failed"],
        "checks_failed": counts["check_failed"],
        "agreement": mean,
        "same_position": same / placed,
        "seconds": seconds,
        "flagged": reasons.any(axis=1),
        "reason": ["; ".join(reasons.columns[found]) for found in reasons.to_numpy()],
        "careless": careless,
    }
    return pd.DataFrame(table).reset_index()


def _agreement_with_others(ratings: pd.DataFrame, trusted: pd.Series) -> pd.Series:
    """For each judgement, the share of its pairs that the other trusted raters' scores order the same way."""
    pairs, shown = comparisons(ratings), appearances(ratings)
    by_rater = shown.groupby(["criterion", "system", "rater"])["score"].agg(["sum", "size"])
    by_rater = by_rater.mul(trusted, axis=0, level="rater")
    others = by_rater.groupby(["criterion", "system"]).transform("sum") - by_rater
    score = (others["sum"] / others["size"]).to_dict()
    keys = pairs[["criterion", "first", "second", "rater"]].to_numpy()
    lead = [score[criterion, a, rater] - score[criterion, b, rater] for criterion, a, b, rater in keys]
    agrees = (1 + pairs["outcome"] * np.sign(lead)) / 2
    return agrees.groupby(pairs["judgement"]).mean().reindex(ratings.index)


def set_aside(ratings: pd.DataFrame, raters: Iterable[object] | None = None) -> pd.DataFrame:
    """The ratings with the answers of `raters`, by default all who are careless, marked `screened`."""
    ratings = checked(ratings)
    if raters is None:
        raters = screen_raters(ratings).query("careless")["rater"]
    theirs = ratings["rater"].isin([str(rater) for rater in raters])
    ratings.loc[theirs & ratings["status"].isin(["ok", "invalid"]), "status"] = "screened"
    return ratings
