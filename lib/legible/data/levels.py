"""The Levels corpus: model-written texts at set reading levels, joined to the CNN passages behind them."""

import zlib
from pathlib import Path
from warnings import warn

import pandas as pd

FOLDER = Path(__file__).with_name("levels_corpus")
LABELS = FOLDER.with_name(
    "summary_labels.csv"
)  # a language model's blind labels, by article id and text checksum
TARGETS = (90, 70, 50, 30)


def read_cnn(files: list[Path]) -> pd.DataFrame:
    """CNN's stories just as they are stored, since the corpus's spans count their characters."""
    return pd.concat(map(pd.read_parquet, files), ignore_index=True)


def read_levels(name: str, articles: pd.DataFrame, corpus: Path = FOLDER) -> pd.DataFrame:
    """A file of the corpus, with each row's `source` cut from `articles` (columns `id` and `article`).

    A row whose article is absent, or whose span fails its checksum, is dropped and counted in `attrs["notes"]`.
    """
    rows = pd.read_json(corpus / f"{name}.jsonl", lines=True, dtype={"id": str})
    texts = dict(zip(articles["id"], articles["article"], strict=True))
    rows["source"] = [texts.get(row.id, "")[row.start : row.end] for row in rows.itertuples()]
    absent = ~rows["id"].isin(texts)
    changed = ~absent & (rows["source"].map(lambda text: zlib.crc32(text.encode())) != rows["crc32"])
    kept = rows[~absent & ~changed].drop(columns="crc32").reset_index(drop=True)
    kept.attrs["notes"] = {
        "dropped: article absent": int(absent.sum()),
        "dropped: failed checksum": int(changed.sum()),
    }
    if len(kept) < len(rows):
        warn(
            f"Of the {len(rows):,} rows of the Levels corpus's {name}, {absent.sum():,} were dropped because their "
            f"article is absent, and {changed.sum():,} because their span failed its checksum.",
            stacklevel=2,
        )
    return kept


def levels_corpus(files: list[Path], corpus: Path = FOLDER) -> pd.DataFrame:
    """A row for each opening and level: `id group split article level summary`, and CNN's own `highlights`."""
    cnn = read_cnn(files)
    rows = read_levels("summaries", cnn, corpus).rename(columns={"source": "article"})
    rows = rows.assign(group=rows["id"], highlights=rows["id"].map(cnn.set_index("id")["highlights"]))
    levels = [rows.assign(level=level, summary=rows[f"level_{level}"]) for level in TARGETS]
    columns = ["id", "group", "split", "article", "level", "summary", "highlights"]
    return pd.concat(levels).sort_index(kind="stable")[columns].reset_index(drop=True)
