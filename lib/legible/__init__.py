"""Legible: summaries at a requested reading level, and inference that explains itself."""

import warnings
from importlib import import_module
from typing import Any

# In a notebook, tqdm asks for widgets as it is imported. The study draws no progress bar there.
warnings.filterwarnings("ignore", "IProgress not found")
# PEFT says this whenever it merges an adapter into Flan-T5, whose embeddings were never tied.
warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")

_HOMES = {
    "score_text": "legible.text",
    "summarize": "legible.summaries.api",
    "load_summarizer": "legible.summaries.writing",
    "explain": "legible.nile.api",
    "published_scores": "legible.study.published",
    "published_examples": "legible.study.published",
    "read_articles": "legible.data.articles",
    "read_nli": "legible.data.nli",
    "read_ratings": "legible.data.ratings",
    "rank_systems": "legible.ratings.ranking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    # Imported on first use, so that scoring a text does not wait for torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'legible' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
