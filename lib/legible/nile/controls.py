"""The rows of the controls and ablations."""

import pandas as pd
from sacrebleu import sentence_chrf


def premise_only(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(hypothesis="")


def hypothesis_only(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(premise="")


def with_gold(rows: pd.DataFrame) -> pd.DataFrame:
    """The gold explanation in both places: in its own label's alone, its place would give the label away."""
    return rows.assign(t_e=rows["explanation"], t_c=rows["explanation"])


def without_cross_fitting(rows: pd.DataFrame) -> pd.DataFrame:
    """Each training row goes to the generators that learned from it."""
    return rows.assign(fold=rows["fold"].where(rows["split"] != "train", 1 - rows["fold"]))


def informative(rows: pd.DataFrame, dropped: float = 0.25) -> pd.DataFrame:
    """Drops the training rows whose two explanations are most alike, and so say least about the label."""
    training = rows[rows["split"] == "train"]
    alike = training.apply(lambda row: sentence_chrf(row["t_e"], [row["t_c"]]).score, axis=1)
    return rows.drop(alike.nlargest(int(dropped * len(alike))).index)
