"""Work that is done once for an article, and serves all of its targets."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from legible.models.resume import in_chunks


def by_article(
    requests: pd.DataFrame, work: Callable[[str], dict[str, Any]], folder: Path | None
) -> pd.DataFrame:
    """Adds the columns that `work(article)` returns, and `seconds`. Each target is charged the whole time."""

    def timed(article: str) -> dict[str, Any]:
        began = time.perf_counter()
        return {"article": article, **work(article), "seconds": time.perf_counter() - began}

    articles = requests[["article"]].drop_duplicates()
    done = in_chunks(articles, lambda chunk: pd.DataFrame(map(timed, chunk["article"])), folder, 8)
    return requests.merge(done, on="article")
