"""The selector: which sentence carries the main point, which others matter, and what each needs before it."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from peft.tuners.lora import LoraLayer
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

from legible.models.adapters import load_merged
from legible.models.linear import packed
from legible.models.loading import load_tokenizer
from legible.models.resume import in_chunks
from legible.summaries.compose import Role

FILE = "selector.safetensors"
CONTEXTS = ["alone", "after_main", "after_previous", "other", "not_prose"]
SENTENCE_TOKENS = 128
POSITIONS = 8
PENALTY = 0.001  # scikit-learn's C


class SentenceEncoder:
    """The first two thirds of a T5's encoder, without any adapter. It reads an article's sentences together."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self.tokenizer, self.encoder = tokenizer, packed(network.get_encoder())
        self.encoder.block = self.encoder.block[: max(1, 2 * len(self.encoder.block) // 3)]
        for part in self.encoder.modules():
            if isinstance(part, LoraLayer):
                part.enable_adapters(False)

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """For each sentence: the mean state of its tokens, that of its first three, and its position."""
        cut = {"truncation": True, "max_length": SENTENCE_TOKENS}
        pieces = self.tokenizer(list(sentences), add_special_tokens=False, **cut).input_ids
        ids = [*(token for piece in pieces for token in piece), self.tokenizer.eos_token_id]
        states = self.encoder(input_ids=torch.tensor([ids], device=self.encoder.device))[0][0, :-1]
        parts = states.float().cpu().split([len(piece) for piece in pieces])
        pooled = torch.stack([torch.cat([part.mean(0), part[:3].mean(0)]) for part in parts])
        return np.hstack(
            [
                pooled.numpy(),
                np.eye(POSITIONS, dtype="float32")[np.arange(len(parts)).clip(max=POSITIONS - 1)],
            ]
        )


def encode_roles(roles: pd.DataFrame, model: Path, folder: Path) -> np.ndarray:
    """The features of every sentence in rows of the Levels corpus's `roles`."""
    encoder = SentenceEncoder(load_merged(model, None), load_tokenizer(model))

    def encode(chunk: pd.DataFrame) -> pd.DataFrame:
        openings = [
            [row.source[start:end].strip() for start, end in pairwise([0, *row.ends])]
            for row in chunk.itertuples()
        ]
        return pd.DataFrame({"features": [row for opening in openings for row in encoder(opening)]})

    return np.stack(in_chunks(roles, encode, folder, 50)["features"])


def fit_selector(features: np.ndarray, roles: pd.DataFrame, folder: Path) -> None:
    """Fits a logistic regression for each kind of label, and stores both in `folder`."""
    from sklearn.linear_model import LogisticRegression  # here, so that summarizing does not wait for it

    labels = {
        "importance": np.concatenate(roles["importance"].tolist()),
        "context": [CONTEXTS.index(name) for names in roles["context"] for name in names],
    }
    mean, spread = features.mean(0), features.std(0)
    spread[-POSITIONS:] = 0.1  # the penalty should hardly hold back the few weights of position
    weights = {}
    for name, answers in labels.items():
        fitted = LogisticRegression(C=PENALTY, max_iter=500).fit((features - mean) / spread, answers)
        slopes = fitted.coef_ / spread
        weights[name] = np.column_stack([slopes, fitted.intercept_ - slopes @ mean]).astype(
            "float32", order="C"
        )
    save_file(weights, folder / FILE)


class Selector:
    """`selector(sentences)` has a role for each sentence: the chance that it tells the main `point`, its expected
    `importance` from 0 to 2, and the chance of each of `CONTEXTS`, which say what it needs before it.
    """

    def __init__(self, encoder: SentenceEncoder, folder: Path) -> None:
        self.encoder, self.weights = encoder, load_file(folder / FILE)

    def __call__(self, sentences: Sequence[str]) -> list[Role]:
        features = self.encoder(sentences)
        logits = {name: features @ weight[:, :-1].T + weight[:, -1] for name, weight in self.weights.items()}
        roles = pd.DataFrame(softmax(logits["context"], 1), columns=CONTEXTS)
        importance = softmax(logits["importance"], 1)
        return roles.assign(point=importance[:, 2], importance=importance @ [0, 1, 2]).to_dict("records")
