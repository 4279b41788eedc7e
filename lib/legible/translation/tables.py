"""How well the detectors' scores rank damaged translations above sound ones."""

import pandas as pd
from scipy.stats import rankdata  # noqa: F401  (assignment 7, as version 0.1.0 handed it out, takes it from here)

from legible.stats import auc, bootstrap


def auc_table(scores: pd.DataFrame, detectors: list[str], data: str, subset: str) -> pd.DataFrame:
    """A row for each detector that has a score for some of these pairs."""
    table = []
    for detector in detectors:
        if len(rows := scores.dropna(subset=detector)):
            found = bootstrap(
                rows["damaged"], rows[detector].astype(float), groups=rows["group"], statistic=auc
            )
            table.append((detector, data, subset, len(rows), *found))
    return pd.DataFrame(table, columns=["detector", "data", "subset", "n", "auc", "lo", "hi"])


def tide_table(scores: pd.DataFrame, detectors: list[str]) -> pd.DataFrame:
    """The headline is over unseen idioms. `system_only` knows just how often each system is literal."""
    scores = scores.assign(system_only=scores.groupby("system")["damaged"].transform("mean"))
    unseen = scores[~scores["seen"]]
    subsets = {"unseen idioms": unseen, "all idioms": scores}
    subsets |= {f"unseen idioms, {system}": rows for system, rows in unseen.groupby("system")}
    return pd.concat(
        auc_table(rows, [*detectors, "system_only"], "tide", name) for name, rows in subsets.items()
    )
