"""A learned measure of how easy a text's sentences are: ridge regression on a frozen encoder's states."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import RidgeCV

from legible.models.batches import Scorer, over_texts
from legible.models.device import choose_precision
from legible.models.loading import load_model, load_tokenizer
from legible.text import split_sentences


def sentence_encoder(encoder: Path, layers: int, precision: str) -> Any:
    """A function from sentences to their states, averaged over tokens and over the first `layers` layers."""
    dtype = getattr(torch, choose_precision(precision))
    tokenizer, network = load_tokenizer(encoder), load_model(encoder, dtype=dtype, num_hidden_layers=layers)

    def mean_state(batch: Any) -> torch.Tensor:
        shares = batch.attention_mask / batch.attention_mask.sum(1, keepdim=True)
        states = torch.stack(network(**batch, output_hidden_states=True).hidden_states).float().mean(0)
        return torch.einsum("bt,btd->bd", shares, states)

    return lambda sentences: over_texts(mean_state, tokenizer, sentences, max_length=256)


def fit_easiness(rated: pd.DataFrame, encoder: Path, layers: int, precision: str = "auto") -> list[float]:
    """The regression's weights and then its intercept, from rows of `text` and `easiness`."""
    states = sentence_encoder(encoder, layers, precision)(rated["text"].tolist())
    ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(states.astype(float), rated["easiness"])
    return [*ridge.coef_.tolist(), float(ridge.intercept_)]


def easiness_scorer(weights: list[float], encoder: Path, layers: int, precision: str = "auto") -> Scorer:
    """A text's easiness is the mean of its sentences', so a longer text is no harder. An empty one has none."""
    encode = sentence_encoder(encoder, layers, precision)

    def score(texts: Sequence[str], articles: Sequence[str] = ()) -> np.ndarray:
        sentences = pd.Series(list(map(split_sentences, texts))).explode().dropna()
        easiness = encode(sentences.tolist()) @ weights[:-1] + weights[-1] if len(sentences) else []
        by_text = pd.Series(easiness, sentences.index, float).groupby(level=0).mean()
        return by_text.reindex(range(len(texts))).to_numpy()

    return score
