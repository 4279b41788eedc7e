"""Articles and their reference summaries."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from legible.data.rows import complete_split, drop, given_split, note, warn_of_drops, with_ids
from legible.data.tables import read_columns

USUAL = {
    "id": ("article_id", "doc_id", "document_id"),
    "article": ("document", "text", "body", "content", "기사", "본문"),
    "summary": ("highlights", "reference", "reference_summary", "abstract", "요약"),
    "split": (),
}


def read_articles(
    path: str | Path, *, columns: Mapping[str, str] | None = None, encoding: str = "utf-8", seed: int = 0
) -> pd.DataFrame:
    """Read a file of articles into the columns `id article summary split group`.

    `summary` is "" where there is no reference. Rows with the same article share a `group`, and a seeded
    split keeps them together. `columns` maps our names to the file's. `attrs["notes"]` counts dropped rows.
    """
    frame = check_articles(read_columns(path, USUAL, ["article"], columns, encoding), path, seed)
    warn_of_drops(frame, path)
    return frame


def check_articles(table: pd.DataFrame, path: str | Path, seed: int) -> pd.DataFrame:
    """Check and complete a table that already has our column names."""
    frame = drop(with_ids(table), table["article"] == "", "no article", path)
    # Digests, because grouping by the texts themselves would hold a second copy of them all.
    digests = [hashlib.sha1(" ".join(text.split()).encode()).hexdigest() for text in frame["article"]]
    group = frame["id"].groupby(pd.Series(digests, index=frame.index)).transform("first")
    split = complete_split(given_split(frame, path), group, pd.Series("", index=frame.index), seed)
    frame = frame.assign(summary=frame.get("summary", ""), split=split, group=group)
    leaked = (split != "train") & group.isin(group[split == "train"])
    note(frame, "kept: held-out article that is also in train", leaked.sum())
    return frame[["id", "article", "summary", "split", "group"]].reset_index(drop=True)
