"""The published run's per-row results, which the package carries."""

import pandas as pd

from legible.study import places


def _find(kind: str, name: str) -> str:
    files = {file.stem: str(file) for file in sorted((places.sources() / "outputs/cpu" / kind).iterdir())}
    if name not in files:
        raise ValueError(f"The published run has no {kind} called {name!r}. It has: {', '.join(files)}.")
    return files[name]


def published_scores(name: str) -> pd.DataFrame:
    """A file of the published run's `scores/`, such as `02_system_score_instruct`."""
    return pd.read_parquet(_find("scores", name))


def published_examples(name: str) -> pd.DataFrame:
    """What a published system wrote for the built-in sample, such as `04_system_ours`."""
    return pd.read_json(_find("examples", name), lines=True, dtype=False)
