"""Using a detector and the plain checks on a whole data set: which rows a person should read."""

import pandas as pd

from legible.translation.checks import CHECKS

FIGURATIVE = ["idiom", "metaphor"]  # a simile or a plain sentence is rightly translated word for word
FALSE_ALARMS = 0.1  # of the sound training rows that the detector looks at
TEXTS = ("hypothesis", "premise")
REASONS = ["word_for_word", *CHECKS]


def figurative(pairs: pd.DataFrame) -> pd.DataFrame:
    """The idioms, the metaphors and the rows with a literal rendering; or all rows, if there are no such."""
    marked = pairs["type"].isin(FIGURATIVE) | pairs["paired"]
    return pairs[marked] if marked.any() else pairs


def like(sample: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The sample with no more than the rows tell of themselves, so that the audit treats both alike."""
    sample = sample.drop(columns="hypothesis_literal", errors="ignore")
    return sample if rows["type"].isin(FIGURATIVE).any() else sample.assign(type="unknown")


def threshold(sound: pd.DataFrame) -> float:
    """The `weakest_match` above which a row is flagged, from the scores of sound translations."""
    return sound.query("split == 'train' and not damaged")["weakest_match"].quantile(1 - FALSE_ALARMS)


def audit(
    english: pd.DataFrame, korean: pd.DataFrame, scores: pd.DataFrame, threshold: float
) -> pd.DataFrame:
    """Every row with its flags and texts, most suspect first. A row without scores gets only the plain checks."""
    rows = korean.set_index("id")[["split", "type"]]
    match = scores.query("not damaged").set_index("id")["weakest_match"].reindex(rows.index)
    rows["word_for_word"] = match > threshold
    for text in TEXTS:
        rows[f"english_{text}"], rows[f"korean_{text}"] = (
            side.set_index("id")[text] for side in (english, korean)
        )
    for name, check in CHECKS.items():
        found = [map(check, rows[f"english_{text}"], rows[f"korean_{text}"]) for text in TEXTS]
        rows[name] = list(map(any, zip(*found, strict=True)))
    rows["flagged"], rows["suspicion"] = (
        rows[REASONS].any(axis=1),
        match.fillna(0) + rows[list(CHECKS)].sum(axis=1),
    )
    return rows.sort_values("suspicion", ascending=False, kind="stable").reset_index()


def flags(audited: pd.DataFrame) -> pd.DataFrame:
    """The audit without its texts."""
    return audited[["id", "split", "type", *REASONS, "flagged"]]


def suspects(audited: pd.DataFrame) -> pd.DataFrame:
    """The flagged rows, for a person to read."""
    rows = audited[audited["flagged"]]
    reasons = [", ".join(name for name in REASONS if row[name]) for row in rows.to_dict("records")]
    texts = [f"{language}_{text}" for text in TEXTS for language in ("english", "korean")]
    return rows.assign(reasons=reasons)[["id", "split", "type", "suspicion", "reasons", *texts]]


def rates(flagged: pd.DataFrame, sound: pd.DataFrame) -> pd.DataFrame:
    """The percentage of rows with each flag, by type, beside that of the `sound` rows which set no threshold."""
    held_out = sound[sound["split"] != "train"]
    audited, alarms = (
        pd.concat([rows.assign(type="all"), rows]).groupby("type") for rows in (flagged, held_out)
    )
    shares = 100 * audited[[*REASONS, "flagged"]].mean()
    return shares.assign(
        rows=audited.size(), false_alarms=100 * alarms["flagged"].mean(), sound_rows=alarms.size()
    ).reset_index()
