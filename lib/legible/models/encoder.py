"""The layers of a BERT, RoBERTa, ELECTRA or DeBERTa-v3 encoder, run one by one.

A caller can then keep a frozen layer's output, ask for some tokens alone, and keep keys and values while it
writes. transformers allows none of these, and its DeBERTa scores 512 relative positions for a text of any length.
"""

from collections.abc import Callable
from typing import Any

import torch

Remember = Callable[[torch.Tensor, torch.Tensor], tuple[torch.Tensor, torch.Tensor]]
BERT_LIKE = ("bert", "roberta", "xlm-roberta")


def is_supported(config: Any) -> bool:
    if config.model_type == "deberta-v2":  # the class of v3; v2's own checkpoints add a convolution
        return getattr(config, "share_att_key", False) and not getattr(config, "conv_kernel_size", 0)
    same_width = getattr(config, "embedding_size", config.hidden_size) == config.hidden_size
    return config.model_type in (*BERT_LIKE, "electra") and same_width


def as_bias(visible: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, -torch.inf)


def distance_embeddings(encoder: Any, length: int) -> torch.Tensor | None:
    """DeBERTa's embedding of each distance from 1 - length to length - 1. Other encoders have none."""
    if not hasattr(encoder, "rel_embeddings"):
        return None
    table = encoder.get_rel_embedding()
    buckets = encoder.get_rel_pos(table.new_empty(length, 0))[0]
    distances = torch.cat([buckets[0, 1:].flip(0), buckets[:, 0]])
    return table[(distances + len(table) // 2).clamp(0, len(table) - 1)]


def _by_distance(states: torch.Tensor, distances: torch.Tensor) -> torch.Tensor:
    """Entry (a, b) is the product of token a's state and the embedding of b - a."""
    length = (distances.shape[1] + 1) // 2
    products = (states.flatten(1, 2) @ distances.mT).view(*states.shape[:2], -1)
    return products[..., length - 1 :].unfold(-1, length, 2 * length - 2)


def run_layer(
    layer: Any,
    states: torch.Tensor,
    bias: torch.Tensor | None = None,
    distances: torch.Tensor | None = None,
    asked: slice = slice(None),
    remember: Remember | None = None,
) -> torch.Tensor:
    """The layer's output for the `asked` tokens, which for DeBERTa start at the first.

    `bias` is added to the attention scores, by row, query and key. `remember` takes the new keys and values,
    and returns all that are to be attended to.
    """
    attention = layer.attention.self
    suffix = "" if distances is None else "_proj"
    to_query, to_key, to_value = (getattr(attention, name + suffix) for name in ("query", "key", "value"))

    def heads_first(projected: torch.Tensor) -> torch.Tensor:
        return projected.unflatten(-1, (attention.num_attention_heads, -1)).movedim(-2, 0).contiguous()

    queries, keys, values = map(heads_first, (to_query(states[:, asked]), to_key(states), to_value(states)))
    if remember:
        keys, values = remember(keys, values)
    scores, terms = queries @ keys.mT, 1
    if distances is not None:
        scores += _by_distance(queries, heads_first(to_key(distances.flip(0))))
        scores += _by_distance(keys, heads_first(to_query(distances))).mT[:, :, asked]
        terms = 3
    scale = (terms * keys.shape[-1]) ** -0.5
    weights = (scores.mul_(scale) if bias is None else bias.add(scores, alpha=scale)).softmax(-1)
    attended = (attention.dropout(weights) @ values).movedim(0, -2).flatten(-2)
    states = layer.attention.output(attended, states[:, asked])
    return layer.output(layer.intermediate(states), states)
