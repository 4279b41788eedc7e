"""Writing summaries in resumable chunks, with the time that each took."""

import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from legible.models.resume import in_chunks


def in_timed_chunks(
    requests: pd.DataFrame, write: Callable[[pd.DataFrame], pd.DataFrame], folder: Path | None, size: int
) -> pd.DataFrame:
    """Adds `seconds`: each request's even share of its chunk's time."""

    def timed(chunk: pd.DataFrame) -> pd.DataFrame:
        began = time.perf_counter()
        return write(chunk).assign(seconds=(time.perf_counter() - began) / len(chunk))

    return in_chunks(requests, timed, folder, size)
