"""What a frozen encoder makes of a text: its mean state at each layer."""

from pathlib import Path
from typing import Any

import pandas as pd
import torch

from legible.models.batches import over_texts
from legible.models.loading import load_model, load_tokenizer
from legible.models.resume import in_chunks


def mean_states(texts: pd.Series, encoder: Path, layers: int, folder: Path | None = None) -> pd.DataFrame:
    """A row for each text. `states` holds the embeddings' mean and then each of the first `layers` layers'."""
    tokenizer, network = load_tokenizer(encoder), load_model(encoder, num_hidden_layers=layers)

    def means(batch: Any) -> torch.Tensor:
        shares = batch.attention_mask / batch.attention_mask.sum(1, keepdim=True)
        states = network(**batch, output_hidden_states=True).hidden_states
        return torch.cat([torch.einsum("bt,btd->bd", shares, layer) for layer in states], dim=1)

    def encode(chunk: pd.DataFrame) -> pd.DataFrame:
        lines = [" ".join(text.split()) for text in chunk["text"]]
        return pd.DataFrame({"states": list(over_texts(means, tokenizer, lines, max_length=510))})

    return in_chunks(pd.DataFrame({"text": texts}), encode, folder, 256)
