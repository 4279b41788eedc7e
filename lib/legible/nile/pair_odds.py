"""From `pair_states` to the log odds of entailment, by kernel ridge regression."""

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from legible.nile.processors import LABELS

RIDGE = 0.1
MOST_ROWS = 8000  # to learn from: memory grows with their square


def held_out(inverse: np.ndarray, answers: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """What each row would get from a regression that had not seen its group. `inverse` is (K + λI)⁻¹."""
    weights, guesses = inverse @ answers, np.empty(len(answers))
    for own in pd.Series(groups).groupby(groups).indices.values():
        guesses[own] = answers[own] - np.linalg.solve(inverse[np.ix_(own, own)], weights[own])
    return guesses


def _states(pairs: pd.DataFrame, ids: pd.Series) -> np.ndarray:
    return np.stack(pairs.set_index("id")["states"].loc[ids].tolist())


def fit_odds(rows: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The `weight` of each training row that it learns from, and that row's held-out `log_odds`.

    A classifier that is trained beside those meets the regression's real errors, and can learn to mend them.
    """
    rows = rows[rows["split"] == "train"]
    sizes = rows["group"].value_counts(sort=False).sample(frac=1, random_state=0)
    rows = rows[rows["group"].isin(sizes.index[sizes.cumsum() - sizes < MOST_ROWS])]
    answers = np.where(rows["label"] == LABELS[0], 1.0, -1.0)
    kernel = rbf_kernel(StandardScaler().fit_transform(_states(pairs, rows["id"])))
    inverse = np.linalg.inv(kernel + RIDGE * np.eye(len(rows)))
    guesses = held_out(inverse, answers, rows["group"].to_numpy())
    scale = 2 / np.mean((answers - guesses) ** 2)  # gives log odds, if each label's guesses are normal
    return rows[["id"]].assign(weight=scale * (inverse @ answers), log_odds=scale * guesses)


def odds(pairs: pd.DataFrame, learned: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """The `log_odds` of new `pairs`. `learned` holds the states that the regression was `fitted` to."""
    scaler = StandardScaler()
    known, found = scaler.fit_transform(_states(learned, fitted["id"])), []
    for start in range(0, len(pairs), 1024):
        asked = scaler.transform(np.stack(pairs["states"].iloc[start : start + 1024].tolist()))
        found += (rbf_kernel(asked, known) @ fitted["weight"].to_numpy()).tolist()
    return pairs[["id"]].assign(log_odds=found)


def honest_odds(learned: pd.DataFrame, fitted: pd.DataFrame) -> pd.DataFrame:
    """The `log_odds` of all the `learned` rows, none of which rests on the row's own label."""
    others = odds(learned[~learned["id"].isin(fitted["id"])], learned, fitted)
    return pd.concat([fitted[["id", "log_odds"]], others], ignore_index=True)
