"""Scoring how likely a figure of speech came out word for word, with no reference translation and no training."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.preprocessing import normalize

from legible.models.loading import load_model, load_tokenizer
from legible.models.resume import in_chunks
from legible.translation.pairs import TEXTS

DETECTORS = ["similarity", "weakest_match", "meaning_gap", "token_gap"]
BATCH = 32


def meaning_gap(korean: np.ndarray, figure: np.ndarray, meaning: np.ndarray) -> np.ndarray:
    """For each row of vectors, the Korean's cosine with the figure's words, minus that with their meaning."""
    korean, figure, meaning = (
        rows / np.linalg.norm(rows, axis=1)[:, None] for rows in (korean, figure, meaning)
    )
    return (korean * (figure - meaning)).sum(axis=1)


def matches(english: np.ndarray, korean: np.ndarray) -> np.ndarray:
    """For each English token's vector, its best cosine with a Korean token's."""
    return (normalize(english) @ normalize(korean).T).max(axis=1)


def weakest_match(english: np.ndarray, korean: np.ndarray) -> float:
    """The match of the worst three tokens in a row. A sound translation leaves a figure's own words unmatched."""
    return pd.Series(matches(english, korean)).rolling(min(3, len(english))).mean().min()


def token_gap(korean: np.ndarray, figure: np.ndarray, meaning: np.ndarray) -> float:
    """How much better the figure's tokens are matched in the Korean than its meaning's are."""
    return matches(figure, korean).mean() - matches(meaning, korean).mean()


def _scores(english: np.ndarray, korean: np.ndarray, *told: np.ndarray) -> list[float]:
    """From each text's token states at two depths: where words align best, and the last layer."""
    texts = [english, korean, *told]
    means, tokens = (
        normalize([vectors[1].mean(0) for vectors in texts]),
        [vectors[:, 1:-1] for vectors in texts],
    )
    if not (tokens[0].size and tokens[1].size):
        return [np.nan] * len(DETECTORS)
    untold = [means[0] @ means[1], weakest_match(tokens[0][0], tokens[1][0])]
    if not all(vectors.size for vectors in tokens):
        return [*untold, np.nan, np.nan]
    return [*untold, meaning_gap(*means[1:, None])[0], token_gap(*(vectors[1] for vectors in tokens[1:]))]


@torch.inference_mode()
def detect(pairs: pd.DataFrame, encoder: Path, folder: Path | None = None) -> pd.DataFrame:
    """The pairs with every detector's score, and without their texts."""
    tokenizer, network = load_tokenizer(encoder), load_model(encoder)

    def scored(chunk: pd.DataFrame) -> pd.DataFrame:
        texts = sorted(set(chunk.to_numpy().ravel()), key=lambda text: (len(text), text))
        states: dict[str, np.ndarray] = {}
        for batch in (texts[start : start + BATCH] for start in range(0, len(texts), BATCH)):
            tokens = tokenizer(batch, padding=True, truncation=True, max_length=128, return_tensors="pt")
            layers = network(**tokens.to(network.device), output_hidden_states=True).hidden_states
            both = torch.stack([layers[2 * len(layers) // 3], layers[-1]], 1).cpu().numpy()
            lengths = tokens.attention_mask.sum(1).tolist()
            states |= {
                text: vectors[:, :length] for text, vectors, length in zip(batch, both, lengths, strict=True)
            }
        found = [_scores(*(states[text] for text in row)) for row in chunk.to_numpy()]
        return chunk.join(pd.DataFrame(found, chunk.index, DETECTORS, dtype=float))

    scores = in_chunks(pairs[list(TEXTS)].drop_duplicates().sort_values("english"), scored, folder, 512)
    repeats = pairs.duplicated(["english", "korean"])
    return pairs.assign(repeat=repeats).merge(scores, on=list(TEXTS), how="left").drop(columns=list(TEXTS))
