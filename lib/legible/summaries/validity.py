"""How well the automatic measures agree with people."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from legible.models.judges import bertscorer
from legible.stats import bootstrap, pearson, spearman
from legible.summaries.measures import rouge_lsum
from legible.summaries.wording import copied
from legible.text import score_texts

STATISTICS = {"pearson": pearson, "spearman": spearman}


def half(rated: pd.DataFrame, split: str) -> pd.DataFrame:
    """Every other article in order of id: `validation` to choose a judge on, `test` to report it on."""
    articles = sorted(set(rated["group"]))[["validation", "test"].index(split) :: 2]
    return rated[rated["group"].isin(articles)].reset_index(drop=True)


def measure_rated(rated: pd.DataFrame, criteria: list[str], *, judge: Path, layer: int) -> pd.DataFrame:
    """People's ratings as `rated_<criterion>`, beside the measures that need no judge of their own. No text."""
    scores = rated[["id", "group"]].join(rated[criteria].add_prefix("rated_"))
    scores["copied"] = list(map(copied, rated["summary"], rated["article"]))
    if "references" in rated:
        # The first is the article's own highlights, which is all that our summaries are compared with.
        references = [own[0] for own in rated["references"]]
        scores["rouge_lsum"] = list(map(rouge_lsum, rated["summary"], references))
        scores["bertscore"] = bertscorer(judge, layer)(rated["summary"].tolist(), references)
    return scores


def measure_excerpts(excerpts: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """CLEAR's easiness, the three formulas and the learned model, for the excerpts that were predicted."""
    rows = excerpts.merge(predicted, on="id")
    scores = rows[["id", "group", "predicted_easiness"]].assign(rated_easiness=rows["easiness"])
    return scores.join(score_texts(rows["text"])[["fre", "gfi", "cli"]])


def validity_table(
    scores: pd.DataFrame, data: str, pairs: Iterable[tuple[str, str]], statistic: str
) -> pd.DataFrame:
    """Each measure's correlation with a criterion, over single texts. Intervals resample articles."""
    rows = []
    for metric, criterion in pairs:
        own = scores.dropna(subset=metric)
        found = bootstrap(
            own[metric], own[f"rated_{criterion}"], groups=own["group"], statistic=STATISTICS[statistic]
        )
        rows.append((metric, data, len(own), statistic, *found, criterion))
    return pd.DataFrame(rows, columns=["metric", "data", "n", "statistic", "value", "lo", "hi", "criterion"])


def lead_over(
    scores: pd.DataFrame, metric: str, floor: str, criterion: str, statistic: str
) -> dict[str, object]:
    """How much better than `floor` a measure agrees with people, on the same texts."""
    agree, own = STATISTICS[statistic], scores.dropna(subset=[metric, floor])

    def lead(ours: np.ndarray, plain: np.ndarray, rated: np.ndarray) -> float:
        return agree(ours, rated) - agree(plain, rated)

    found = bootstrap(own[metric], own[floor], own[f"rated_{criterion}"], groups=own["group"], statistic=lead)
    return {"metric": metric, "against": floor, "criterion": criterion, "n": len(own)} | dict(
        zip(["difference", "lo", "hi"], found, strict=True)
    )
