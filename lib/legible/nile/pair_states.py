"""What a frozen entailment model makes of a premise and a hypothesis, read together."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from legible.models.batches import over_texts
from legible.models.loading import load_model, load_tokenizer
from legible.models.resume import in_chunks


def skip_far_positions(network: Any) -> None:
    """DeBERTa scores 512 relative positions however short the text. Those within reach give the same states."""

    def narrow(attention: Any, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
        middle = len(kwargs["rel_embeddings"]) // 2
        reach = attention.pos_ebd_size = min(args[0].shape[1], middle)
        return args, kwargs | {"rel_embeddings": kwargs["rel_embeddings"][middle - reach : middle + reach]}

    for module in network.modules():
        if hasattr(module, "pos_ebd_size"):
            module.register_forward_pre_hook(narrow, with_kwargs=True)


def pair_states(rows: pd.DataFrame, model: Path, *, folder: Path) -> pd.DataFrame:
    """Each row's `id` and `states`: the first token's and the mean state, at each layer of the upper half."""
    tokenizer, network = load_tokenizer(model), load_model(model)
    skip_far_positions(network)

    def pooled(batch: Any) -> torch.Tensor:
        shares = batch.attention_mask / batch.attention_mask.sum(1, keepdim=True)
        layers = network(**batch, output_hidden_states=True).hidden_states[1:]
        upper = torch.stack(layers[len(layers) // 2 :], dim=1)
        return torch.stack([upper[:, :, 0], torch.einsum("bt,bltd->bld", shares, upper)], dim=2).flatten(1)

    def read(chunk: pd.DataFrame) -> pd.DataFrame:
        states = over_texts(pooled, tokenizer, chunk["premise"], chunk["hypothesis"], max_length=510)
        return chunk[["id"]].assign(states=list(states.astype(np.float32)))

    by_length = (rows["premise"] + rows["hypothesis"]).str.len().argsort(kind="stable")
    return in_chunks(rows.iloc[by_length], read, folder, 512)
