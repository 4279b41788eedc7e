"""Explanations that are borrowed: those of the most similar training rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from legible.models.token_states import Depth, States
from legible.nile.processors import LABELS


def with_nearest(
    rows: pd.DataFrame, learning: pd.DataFrame, encoder: Path, depth: Depth, stores: Sequence[Path] = ()
) -> pd.DataFrame:
    """For each label, the gold explanation of the nearest training row that has another premise and is no twin."""
    states = States(encoder, depth, stores)

    def vectors(own: pd.DataFrame) -> np.ndarray:
        texts = (states.of(own[text].tolist()) for text in ("premise", "hypothesis"))
        return np.hstack([[tokens.mean(0, dtype=np.float32) for tokens in side] for side in texts])

    asking = vectors(rows)
    for label, column in zip(LABELS, ("t_e", "t_c"), strict=True):
        lenders = learning[learning["label"] == label].query("split == 'train' and explanation != ''")
        lending = vectors(lenders)
        cosines = normalize(asking - lending.mean(0)) @ normalize(lending - lending.mean(0)).T
        for shared in ("premise", "group"):
            codes = pd.factorize(pd.concat([rows[shared], lenders[shared]]))[0]
            cosines[codes[: len(rows), None] == codes[len(rows) :]] = -np.inf
        borrowed = lenders["explanation"].to_numpy()[cosines.argmax(1)]
        rows = rows.assign(**{column: np.where(np.isfinite(cosines.max(1)), borrowed, "")})
    return rows
