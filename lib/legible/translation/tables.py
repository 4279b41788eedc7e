"""How well the detectors' scores rank damaged translations above sound ones."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from legible.stats import bootstrap


def auc(damaged: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a damaged pair outscores a sound one. A tie counts a half."""
    bad, sound = damaged.sum(), (~damaged).sum()
    return (
        (rankdata(scores)[damaged].sum() - bad * (bad + 1) / 2) / (bad * sound) if bad and sound else np.nan
    )


def auc_table(scores: pd.DataFrame, detectors: list[str], data: str, subset: str) -> pd.DataFrame:
    """A row for each detector that has a score for some of these pairs."""
    table = []
    for detector in detectors:
        if len(own := scores.dropna(subset=detector)):
            found = bootstrap(own["damaged"], own[detector].astype(float), groups=own["group"], statistic=auc)
            table.append((detector, data, subset, len(own), *found))
    return pd.DataFrame(table, columns=["detector", "data", "subset", "n", "auc", "lo", "hi"])


def tide_table(scores: pd.DataFrame, detectors: list[str]) -> pd.DataFrame:
    """The headline is over unseen idioms. `system_only` knows just how often each system is literal."""
    scores = scores.assign(system_only=scores.groupby("system")["damaged"].transform("mean"))
    unseen = scores[~scores["seen"]]
    subsets = {"unseen idioms": unseen, "all idioms": scores}
    subsets |= {f"unseen idioms, {system}": own for system, own in unseen.groupby("system")}
    return pd.concat(
        auc_table(own, [*detectors, "system_only"], "tide", name) for name, own in subsets.items()
    )
