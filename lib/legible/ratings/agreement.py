"""How far a set of judgements can be trusted: counts, agreement, reliability, position bias, raters."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from legible.ratings.judgements import appearances, best_worst, checked, comparisons, item_totals
from legible.stats import bootstrap, pearson

STATUSES = ["ok", "invalid", "rejected", "repeated", "screened", "check_passed", "check_failed"]


def count_judgements(ratings: pd.DataFrame) -> pd.DataFrame:
    """For each criterion: answers by status, valid answers with a tie, and pairs that were never compared."""
    ratings, pairs = checked(ratings), comparisons(ratings)
    table = []
    for criterion, rows in ratings.groupby("criterion"):
        own = pairs[pairs["criterion"] == criterion]
        systems = rows["shown"].str.split("|").explode().nunique()
        table.append(
            {
                "criterion": criterion,
                "answers": len(rows),
                **{status: int((rows["status"] == status).sum()) for status in STATUSES},
                "ties": own.loc[own["outcome"] == 0, "judgement"].nunique(),
                "never_met": systems * (systems - 1) // 2 - len(own.drop_duplicates(["first", "second"])),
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


def screen_raters(ratings: pd.DataFrame, *, min_judgements: int = 10, min_seconds: float = 5) -> pd.DataFrame:
    """One row for each rater, with `flagged` and its `reason`. Nobody is removed: see `set_aside`."""
    ratings = checked(ratings)
    pairs = _agreement_with_others(ratings)
    # The pairs of one judgement depend on each other, so the judgement is the unit.
    ratings["agrees"] = pairs.groupby("judgement")["agrees"].mean()
    table = []
    for rater, rows in ratings.groupby("rater", sort=False):
        status, agrees = rows["status"], rows["agrees"].dropna()
        valid = rows[status == "ok"]
        checks, failed = int(status.str.startswith("check").sum()), int((status == "check_failed").sum())
        invalid, seconds = int((status == "invalid").sum()), rows["seconds"].dropna().median()
        places = valid.loc[valid["ordered"].astype(bool), "best"]
        same_position = places.value_counts(normalize=True).max()
        others = ratings.loc[ratings["rater"] != rater, "agrees"].mean()
        # Near chance is not enough: when the systems are alike, every rater is near chance.
        margin = 2.33 * max(agrees.std(), 0.25) / np.sqrt(max(len(agrees), 1))
        stray = len(agrees) >= min_judgements and agrees.mean() < min(others - margin, 0.5 + margin)
        reasons = {
            "failed checks": failed > 0 and 2 * failed >= checks,
            "mostly invalid": invalid > len(valid),
            "one position": len(places) >= min_judgements and same_position >= 0.95,
            "disagrees with the others": stray,
            "too fast": seconds < min_seconds,
        }
        reason = "; ".join(name for name, found in reasons.items() if found)
        measures = (len(valid), invalid, checks, failed, agrees.mean(), same_position, seconds)
        table.append((rater, *measures, bool(reason), reason))
    names = ["rater", "n", "invalid", "checks", "checks_failed", "agreement", "same_position", "seconds"]
    return pd.DataFrame(table, columns=[*names, "flagged", "reason"])


def _agreement_with_others(ratings: pd.DataFrame) -> pd.DataFrame:
    """`comparisons`, with `agrees`: 1 if the other raters' best-worst scores order the pair the same way."""
    pairs, shown = comparisons(ratings), appearances(ratings)
    own = shown.groupby(["criterion", "system", "rater"])["score"].agg(["sum", "size"])
    others = own.groupby(["criterion", "system"]).transform("sum") - own
    score = (others["sum"] / others["size"]).to_dict()
    keys = pairs[["criterion", "first", "second", "rater"]].to_numpy()
    lead = np.array(
        [score[criterion, a, rater] - score[criterion, b, rater] for criterion, a, b, rater in keys]
    )
    return pairs.assign(agrees=(1 + np.sign(lead) * pairs["outcome"]) / 2)


def set_aside(ratings: pd.DataFrame, raters: Iterable[object]) -> pd.DataFrame:
    """The ratings with these raters' answers marked `screened`: still counted, but no longer analysed."""
    ratings = checked(ratings)
    theirs = ratings["rater"].isin([str(rater) for rater in raters])
    ratings.loc[theirs & ratings["status"].isin(["ok", "invalid"]), "status"] = "screened"
    return ratings
