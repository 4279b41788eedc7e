"""Whether a summary holds together. Each judge gives 0 to 1, and 0 to a summary with no sentence."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from legible.metrics.questions import UNIEVAL, asker
from legible.models.batches import Scorer
from legible.text import one_line, split_sentences


def flow(summary: str, article: str) -> float:
    """High for a summary that moves through its article in small steps, and says nothing twice."""
    sentences, source = split_sentences(summary), split_sentences(article)
    if not sentences or not source:
        return 0.0
    words = TfidfVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), sublinear_tf=True).fit(
        source + sentences
    )
    written, read = words.transform(sentences), words.transform(source)
    steps = np.diff((written @ read.T).toarray().argmax(1), prepend=-1)
    order = np.mean([step**-0.5 if step > 0 else 0 for step in steps])
    overlap = np.triu((written @ written.T).toarray(), 1).max()
    return float(order + 1 - overlap) / 2


def by_flow() -> Scorer:
    return lambda summaries, articles: np.array(list(map(flow, summaries, articles)))


def by_unieval(model: Path, precision: str = "auto") -> Scorer:
    ask = asker(model, UNIEVAL["coherence"], precision)

    def score(summaries: Sequence[str], articles: Sequence[str]) -> np.ndarray:
        lines = list(map(one_line, summaries))
        return ask(lines, articles) * np.array(list(map(bool, lines)))

    return score
