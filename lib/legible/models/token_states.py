"""A frozen encoder's state for each token of a text, worked out once and kept on disk."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from legible.models.loading import load_model, load_tokenizer, pad
from legible.models.resume import in_chunks, whole_file

BATCH = 32


@dataclass(frozen=True)
class Depth:
    layers: int  # of the encoder; 0 is all
    tokens: int  # of a text; the rest is cut


class States:
    """Looks texts up in the folders that `store_states` wrote, and encodes any that they lack."""

    def __init__(self, encoder: Path, depth: Depth, stores: Sequence[Path] = ()) -> None:
        self.encoder, self.depth = encoder, depth
        self.known: dict[str, tuple[np.ndarray, bool]] = {}
        for store in stores:
            index, states = pd.read_parquet(store / "index.parquet"), np.load(store / "states.npy", "r")
            pieces = np.split(np.asarray(states), index["tokens"].cumsum().tolist())[:-1]
            self.known.update(zip(index["text"], zip(pieces, index["cut"], strict=True), strict=True))

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.encoder)

    @cached_property
    def _network(self) -> Any:
        return load_model(
            self.encoder, **{"num_hidden_layers": self.depth.layers} if self.depth.layers else {}
        )

    def tokenize(self, texts: list[str], **options: Any) -> Any:
        room = self.depth.tokens + self.tokenizer.num_special_tokens_to_add()
        return self.tokenizer(texts, truncation=True, max_length=room, **options)

    def missing(self, texts: Iterable[str]) -> list[str]:
        """The distinct texts that have no states yet, shortest first, so that a batch holds little padding."""
        new = sorted(set(texts) - self.known.keys())
        lengths = dict(zip(new, map(len, self.tokenize(new).input_ids), strict=True)) if new else {}
        return sorted(new, key=lengths.__getitem__)

    def of(self, texts: Sequence[str]) -> list[np.ndarray]:
        """For each text, a float16 row for each token, with the encoder's special ones."""
        new = self.missing(text for text in texts if text not in self.known)
        for start in range(0, len(new), BATCH):
            self._encode(new[start : start + BATCH])
        return [self.known[text][0] for text in texts]

    def were_cut(self, texts: Sequence[str]) -> list[bool]:
        self.of(texts)
        return [bool(self.known[text][1]) for text in texts]

    @torch.no_grad()
    def _encode(self, texts: list[str]) -> None:
        tokens, whole = self.tokenize(texts).input_ids, self.tokenizer(texts, verbose=False).input_ids
        ids, mask = pad(tokens, self.tokenizer.pad_token_id)
        with torch.autocast(ids.device.type, enabled=False):  # the same states, whoever asks first
            states = self._network(input_ids=ids, attention_mask=mask)[0].half().cpu().numpy()
        for text, own, kept, uncut in zip(texts, states, tokens, whole, strict=True):
            self.known[text] = own[: len(kept)], len(kept) < len(uncut)


def store_states(
    rows: pd.DataFrame,
    encoder: Path,
    depth: Depth,
    stores: Sequence[Path] = (),
    *,
    columns: Sequence[str],
    folder: Path,
) -> Path:
    """A folder with the states of the texts in `columns`, but for those that `stores` already hold."""
    states = States(encoder, depth, stores)
    texts = pd.DataFrame({"text": states.missing(rows.filter(columns).to_numpy().ravel())}, dtype=str)

    def encode(chunk: pd.DataFrame) -> pd.DataFrame:
        own = chunk["text"].tolist()
        found = states.of(own)
        return chunk.assign(
            tokens=list(map(len, found)), cut=states.were_cut(own), states=[one.tobytes() for one in found]
        )

    index = (
        in_chunks(texts, encode, folder, 512) if len(texts) else texts.assign(tokens=0, cut=False, states=b"")
    )
    flat = np.frombuffer(b"".join(index.pop("states")), np.float16)
    with whole_file(folder / "store/states.npy") as partial, partial.open("wb") as file:
        np.save(file, flat.reshape(index["tokens"].sum(), -1) if len(flat) else flat)
    with whole_file(folder / "store/index.parquet") as partial:
        index.to_parquet(partial)
    return folder / "store"
