"""A T5 or BART decoder run one token at a time, for many unrelated sequences at once.

transformers' own cache holds every row at the same length, with a copy of its article's keys. Here each row
has its own position, and rows of one article share one set of keys.
"""

from collections.abc import Sequence
from typing import Any

import torch

from legible.models.hub import ModelError
from legible.models.linear import packed
from legible.models.packing import Encodings, encode

Memory = list[tuple[torch.Tensor, torch.Tensor]]  # an article's cross-attention keys and values, by layer


def check_steppable(config: Any) -> None:
    if config.model_type not in ("t5", "mt5", "bart"):
        raise ModelError(
            f"Summaries are written by T5, mT5 and BART models, and {config.name_or_path} is a {config.model_type} one."
        )


class Stepper:
    """Keeps the self-attention keys and values of `slots` sequences of up to `length` tokens."""

    def __init__(self, model: Any, slots: int, length: int) -> None:
        check_steppable(model.config)
        self.model = packed(model)
        self.decoder = self.model.get_decoder()
        self.is_t5 = model.config.model_type != "bart"
        if self.is_t5:
            self.layers = [block.layer for block in self.decoder.block]
            self.heads, width = model.config.num_heads, model.config.d_kv
            bias = self.layers[0][0].SelfAttention.compute_bias(length, length)[0].transpose(0, 1)
        else:
            self.layers, self.heads = list(self.decoder.layers), model.config.decoder_attention_heads
            width = model.config.d_model // self.heads
            self.scale, bias = width**-0.5, torch.zeros(length, 1, length, device=model.device)
        future = torch.ones(length, length, dtype=torch.bool, device=model.device).triu(1)
        # By position, head and earlier position.
        self.bias = bias.detach().masked_fill(future[:, None], -torch.inf).to(model.dtype)
        self.cache = self.bias.new_zeros(len(self.layers), 2, slots, self.heads, length, width)

    def encode(self, source: Sequence[int], known: Encodings | None = None) -> Memory:
        states = known[tuple(source)] if known else encode(self.model, source)
        memory = []
        for layer in self.layers:
            cross = layer[1].EncDecAttention if self.is_t5 else layer.encoder_attn
            projections = (cross.k, cross.v) if self.is_t5 else (cross.k_proj, cross.v_proj)
            keys, values = (self._split(p(states)).transpose(0, 1).contiguous() for p in projections)
            memory.append((keys, values))
        return memory

    def copy(self, source: int, target: int, length: int) -> None:
        self.cache[:, :, target, :, :length] = self.cache[:, :, source, :, :length]

    def step(self, rows: list[tuple[int, int, int]], articles: list[tuple[Memory, int]]) -> torch.Tensor:
        """The next token's logits for each (token, slot, position). `articles` has each one's count of rows."""
        tokens, self._slots, self._positions = torch.tensor(rows, device=self.model.device).T
        self._articles, self._reach = articles, max(position for _, _, position in rows) + 1
        self._mask = self.bias[self._positions, :, None, : self._reach]
        hidden = self.decoder.embed_tokens(tokens)
        if self.is_t5:
            return self.model.lm_head(self._t5(hidden))
        return self.model.lm_head(self._bart(hidden)) + self.model.final_logits_bias

    def _t5(self, hidden: torch.Tensor) -> torch.Tensor:
        for depth, (first, second, feed_forward) in enumerate(self.layers):
            own, cross, normed = first.SelfAttention, second.EncDecAttention, first.layer_norm(hidden)
            hidden = hidden + own.o(self._attend_self(depth, own.q(normed), own.k(normed), own.v(normed)))
            hidden = hidden + cross.o(self._attend_article(depth, cross.q(second.layer_norm(hidden))))
            hidden = feed_forward(hidden)
        hidden = self.decoder.final_layer_norm(hidden)
        if getattr(self.model.config, "scale_decoder_outputs", False):
            hidden = hidden * self.model.config.d_model**-0.5
        return hidden

    def _bart(self, hidden: torch.Tensor) -> torch.Tensor:
        places = self.decoder.embed_positions
        hidden = self.decoder.layernorm_embedding(hidden + places.weight[self._positions + places.offset])
        for depth, layer in enumerate(self.layers):
            own, cross = layer.self_attn, layer.encoder_attn
            attended = self._attend_self(depth, own.q_proj(hidden), own.k_proj(hidden), own.v_proj(hidden))
            hidden = layer.self_attn_layer_norm(hidden + own.out_proj(attended))
            attended = self._attend_article(depth, cross.q_proj(hidden))
            hidden = layer.encoder_attn_layer_norm(hidden + cross.out_proj(attended))
            hidden = layer.final_layer_norm(hidden + layer.fc2(layer.activation_fn(layer.fc1(hidden))))
        return hidden

    def _split(self, states: torch.Tensor) -> torch.Tensor:
        return states.view(len(states), self.heads, -1)

    def _attend(
        self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor | None = None
    ) -> torch.Tensor:
        # For a few queries, two plain products are up to four times as fast as PyTorch's fused attention.
        scores = (query if self.is_t5 else query * self.scale) @ keys.mT
        return (scores if bias is None else scores + bias).softmax(-1) @ values

    def _attend_self(self, depth: int, query: torch.Tensor, *key_and_value: torch.Tensor) -> torch.Tensor:
        seen = []
        for store, new in zip(self.cache[depth], key_and_value, strict=True):
            store[self._slots, :, self._positions] = self._split(new)
            seen.append(store[:, :, : self._reach].index_select(0, self._slots))
        query = self._split(query)[:, :, None]
        return self._attend(query, seen[0], seen[1], self._mask).flatten(1)

    def _attend_article(self, depth: int, query: torch.Tensor) -> torch.Tensor:
        # An article's rows stand where a sequence of queries would, so that its keys are read once.
        queries = self._split(query).transpose(0, 1).split([rows for _, rows in self._articles], dim=1)
        attended = [
            self._attend(rows, *memory[depth])
            for rows, (memory, _) in zip(queries, self._articles, strict=True)
        ]
        return torch.cat(attended, dim=1).transpose(0, 1).flatten(1)
