"""A learned measure of how easy a text is: kernel ridge regression on a frozen encoder's states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from legible.models.judges import Scorer
from legible.models.states import mean_states

FOLDS = 5  # fold 0 is the test set, and nothing is ever trained on it


def folds(excerpts: pd.DataFrame) -> np.ndarray:
    groups = np.random.default_rng(0).permutation(sorted(set(excerpts["group"])))
    return excerpts["group"].map({group: place % FOLDS for place, group in enumerate(groups)}).to_numpy()


def _fit(states: np.ndarray, easiness: pd.Series) -> Any:
    ridge = KernelRidge(alpha=0.3, kernel="rbf", gamma=0.25 / states.shape[1])
    # Kernel ridge has no intercept, so the scores are centred for it.
    return make_pipeline(
        StandardScaler(), TransformedTargetRegressor(ridge, transformer=StandardScaler())
    ).fit(states, easiness)


def predict_held_out(excerpts: pd.DataFrame, encoded: pd.DataFrame, split: str) -> pd.DataFrame:
    """`predicted_easiness` for the test fold, or (`validation`) for each other fold by the remaining three."""
    fold, states, found = folds(excerpts), np.stack(encoded["states"]), []
    for held_out in [0] if split == "test" else range(1, FOLDS):
        taught = ~np.isin(fold, [0, held_out])
        predicted = _fit(states[taught], excerpts["easiness"][taught]).predict(states[fold == held_out])
        found.append(excerpts.loc[fold == held_out, ["id"]].assign(predicted_easiness=predicted))
    return pd.concat(found, ignore_index=True)


def by_clear(excerpts: pd.DataFrame, encoded: pd.DataFrame, encoder: Path, layers: int) -> Scorer:
    """The model that the test fold measures, as a judge of summaries. An empty one has no easiness."""
    taught = folds(excerpts) != 0
    model = _fit(np.stack(encoded["states"])[taught], excerpts["easiness"][taught])

    def score(summaries: Sequence[str], articles: Sequence[str]) -> np.ndarray:
        states = mean_states(pd.Series(summaries), encoder, layers)["states"]
        return np.where([bool(text.strip()) for text in summaries], model.predict(np.stack(states)), np.nan)

    return score
