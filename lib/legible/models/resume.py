"""What lets a long job survive a fault: whole files or none, work in fixed chunks, progress reports."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

PROGRESS = logging.getLogger("legible.progress")


def report(done: int, total: int) -> None:
    PROGRESS.info("%d of %d", done, total)


def checkpoint_seconds() -> float:
    return float(os.environ.get("LEGIBLE_CHECKPOINT_SECONDS", 120))


def flush(path: Path) -> None:
    """Put a file on the disk, so that a power cut cannot leave its name without its bytes."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a place to write; `path` is replaced only once the writing has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def partial_files(folder: Path, inside: str = "") -> list[Path]:
    """What `whole_file` leaves behind when its process is killed. `inside` is a pattern for subfolders."""
    return list(folder.glob(f"{inside}.*.{'[0-9a-f]' * 8}.partial"))


def _readable(chunk: Path) -> bool:
    try:
        pd.read_parquet(chunk)
    except (OSError, ValueError):
        return False
    return True


def in_chunks(
    items: pd.DataFrame, work: Callable[[pd.DataFrame], pd.DataFrame], folder: Path | None, size: int
) -> pd.DataFrame:
    """`work` on each `size` rows. Each chunk is done once, by one process, and kept in `folder` for a restart."""
    from legible.models.device import processes

    chunks = [items.iloc[start : start + size] for start in range(0, len(items), size)]
    if folder is None:
        return pd.concat(map(work, chunks), ignore_index=True)
    state = processes()
    paths = [folder / f"chunk-{number:06}.parquet" for number in range(len(chunks))]
    for number in range(state.process_index, len(chunks), state.num_processes):
        report(number, len(chunks))
        if not _readable(paths[number]):
            done = work(chunks[number])
            with whole_file(paths[number]) as partial:
                done.to_parquet(partial)
    state.wait_for_everyone()
    return pd.concat(map(pd.read_parquet, paths), ignore_index=True)


def in_timed_chunks(
    items: pd.DataFrame, work: Callable[[pd.DataFrame], pd.DataFrame], folder: Path | None, size: int
) -> pd.DataFrame:
    """Adds `seconds`: each row's even share of its chunk's time."""

    def timed(chunk: pd.DataFrame) -> pd.DataFrame:
        began = time.perf_counter()
        return work(chunk).assign(seconds=(time.perf_counter() - began) / len(chunk))

    return in_chunks(items, timed, folder, size)
