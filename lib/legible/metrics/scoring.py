"""From a table of summaries to a table of their scores, which holds none of their text."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import textstat

from legible.metrics.overlap import rouge_lsum
from legible.metrics.wording import copied, invented_words, repetition
from legible.models.batches import Scorer
from legible.models.resume import in_chunks
from legible.text import score_texts


def count_metrics(written: pd.DataFrame) -> pd.DataFrame:
    """The metrics that need no model. `crc32` identifies the text, so that a label of it can be matched."""
    summaries, articles = written["summary"], written["article"]
    readability = score_texts(summaries)
    return written[["id", "target", "article_cut", "seconds"]].assign(
        crc32=[zlib.crc32(summary.encode()) for summary in summaries],
        **readability[["fre", "gfi", "cli"]],
        words=readability["words"].fillna(0),
        textstat_fre=summaries.map(textstat.flesch_reading_ease).where(readability["fre"].notna()),
        article_fre=score_texts(articles)["fre"],
        rouge_lsum=list(map(rouge_lsum, summaries, written["reference"])),
        invented_words=[bool(words) for words in map(invented_words, summaries, articles)],
        copied=list(map(copied, summaries, articles)),
        repetition=list(map(repetition, summaries)),
    )


def score_pairs(
    pairs: pd.DataFrame, scorer: Callable[..., Scorer], *parts: Any, folder: Path | None = None
) -> pd.DataFrame:
    """A `score` for each row of two texts. `scorer(*parts)` loads the model, and equal rows are scored once."""
    score, distinct = scorer(*parts), pairs.drop_duplicates()

    def read(chunk: pd.DataFrame) -> pd.DataFrame:
        return chunk.assign(score=score(*(chunk[column].tolist() for column in pairs)).astype(float))

    return pairs.merge(in_chunks(distinct, read, folder, 64), how="left")[["score"]]
