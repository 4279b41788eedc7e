"""Models that judge a text. None of them guides training or decoding."""

from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path

import numpy as np

from legible.models.device import processes

Scorer = Callable[[Sequence[str], Sequence[str]], np.ndarray]


def bertscorer(model: Path, layer: int) -> Scorer:
    """BERTScore's F1 of candidates against references, not rescaled. An empty text scores 0."""
    from bert_score import BERTScorer

    # bert-score takes any name with "t5" in it for a T5 model, so it is shown no part of the folder's path.
    with chdir(model):
        scorer = BERTScorer(model_type=".", num_layers=layer, device=str(processes().device))
    scorer._tokenizer.model_max_length = min(scorer._tokenizer.model_max_length, 510)

    def score(candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        pairs = np.array([candidates, references], dtype=object).T
        written = np.array([bool(one.strip() and other.strip()) for one, other in pairs])
        scores = np.zeros(len(pairs))
        if written.any():
            scores[written] = scorer.score(*pairs[written].T.tolist())[2].numpy()
        return scores

    return score
