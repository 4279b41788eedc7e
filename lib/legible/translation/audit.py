"""Using the detectors on a whole data set: which rows to look at, and which to drop."""

import pandas as pd

from legible.translation.checks import CHECKS
from legible.translation.renderings import in_literal_half

FLAG = 0.5  # the trained detector's probability
MOST_FLAGGED = 0.2  # of the rows: a detector that learned only from the sample would flag half
TEXTS = ("premise", "hypothesis")
REASONS = ["word_for_word", *CHECKS]


def audit(
    english: list[pd.DataFrame], korean: list[pd.DataFrame], scores: list[pd.DataFrame]
) -> pd.DataFrame:
    """Every row with its flags and both languages' texts, most suspect first. Each argument comes in parts."""
    source, target = (pd.concat(parts).drop_duplicates("id").set_index("id") for parts in (english, korean))
    chance = pd.concat(scores).query("not damaged").drop_duplicates("id").set_index("id")["trained"]
    rows = source[["split", "type"]].assign(
        word_for_word=chance > max(FLAG, chance.quantile(1 - MOST_FLAGGED))
    )
    for text in TEXTS:
        rows[f"english_{text}"], rows[f"korean_{text}"] = source[text], target[text]
    for name, check in CHECKS.items():
        found = [map(check, rows[f"english_{text}"], rows[f"korean_{text}"]) for text in TEXTS]
        rows[name] = list(map(any, zip(*found, strict=True)))
    rows = rows.assign(flagged=rows[REASONS].any(axis=1), suspicion=chance + rows[list(CHECKS)].sum(axis=1))
    return rows.sort_values("suspicion", ascending=False, kind="stable").reset_index()


def flags(audited: pd.DataFrame) -> pd.DataFrame:
    """The audit without its texts."""
    return audited[["id", "split", "type", *REASONS, "flagged"]]


def suspects(audited: pd.DataFrame) -> pd.DataFrame:
    """The flagged rows, for a person to read."""
    rows = audited[audited["flagged"]]
    reasons = [", ".join(name for name in REASONS if row[name]) for row in rows.to_dict("records")]
    texts = [f"{language}_{text}" for text in TEXTS[::-1] for language in ("english", "korean")]
    return rows.assign(reasons=reasons)[["id", "split", "type", "suspicion", "reasons", *texts]]


def repaired(half: pd.DataFrame, natural: pd.DataFrame, scores: pd.DataFrame, drop: str) -> pd.DataFrame:
    """The half-damaged rows, less the training rows that are `flagged`, truly `damaged`, or as many at `random`."""
    training = natural.assign(damaged=in_literal_half(natural)).query("split == 'train'")
    training = training[["id", "damaged"]].merge(scores[["id", "damaged", "trained"]])
    flagged = training[training["trained"] > FLAG]
    dropped = {
        "flagged": flagged,
        "damaged": training[training["damaged"]],
        "random": training.sample(len(flagged), random_state=0),
    }
    return half[~half["id"].isin(dropped[drop]["id"])]
