"""Changes to the rows: controls, which a classifier is trained on, and probes, which a trained one is asked."""

import numpy as np
import pandas as pd
from sacrebleu import sentence_chrf
from sklearn.feature_extraction.text import TfidfVectorizer

from legible.nile.processors import EXPLANATION_OF


def premise_only(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(hypothesis="")


def hypothesis_only(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(premise="")


def gold(rows: pd.DataFrame) -> pd.DataFrame:
    """The gold explanation, always in the first place: in its own label's, its place would give the label away."""
    return rows.assign(t_e=rows["explanation"], t_c="")


def nearest(rows: pd.DataFrame) -> pd.DataFrame:
    """For each label, the gold explanation of the most similar training row with another premise and no twin."""
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32)
    texts = vectors.fit_transform(rows["premise"] + " " + rows["hypothesis"])
    related = [pd.factorize(rows[column])[0] for column in ("premise", "group")]
    for label, column in EXPLANATION_OF.items():
        lends = (rows["label"] == label) & (rows["split"] == "train") & (rows["explanation"] != "")
        lenders, borrowed = np.flatnonzero(lends), list[str]()
        for part in np.array_split(np.arange(len(rows)), 1 + len(rows) // 1000):
            cosines = (texts[part] @ texts[lenders].T).toarray()
            cosines[np.any([codes[part, None] == codes[lenders] for codes in related], axis=0)] = -1
            best = rows["explanation"].to_numpy()[lenders[cosines.argmax(1)]]
            borrowed += np.where(cosines.max(1) >= 0, best, "").tolist()
        rows = rows.assign(**{column: borrowed})
    return rows


def without_cross_fitting(rows: pd.DataFrame) -> pd.DataFrame:
    """Each training row goes to the generator that was trained on it."""
    return rows.assign(fold=rows["fold"].where(rows["split"] != "train", 1 - rows["fold"]))


def filtered(rows: pd.DataFrame, dropped: float = 0.25) -> pd.DataFrame:
    """Drops the training rows whose two explanations are most alike, and so say least about the label."""
    training = rows[rows["split"] == "train"].dropna(subset="t_e")
    alike = training.apply(lambda row: sentence_chrf(row["t_e"], [row["t_c"]]).score, axis=1)
    return rows.drop(alike.nlargest(int(dropped * len(alike))).index)


def erased(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(t_e="", t_c="")


def swapped(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(t_e=rows["t_c"], t_c=rows["t_e"])


def shuffled(rows: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Each row gets the explanations of another, which is not its twin."""
    groups = pd.factorize(rows["group"])[0]
    order = np.argsort(np.random.default_rng(seed).permutation(groups.max() + 1)[groups], kind="stable")
    lenders = np.roll(order, len(rows) // 2)[order.argsort()]
    return rows.assign(**{text: rows[text].to_numpy()[lenders] for text in ("t_e", "t_c")})
