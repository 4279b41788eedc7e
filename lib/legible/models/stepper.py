"""A T5 or BART decoder run one token at a time, for many unrelated sequences at once.

transformers' own cache holds every row at the same length, with a copy of its article's keys. Here each row
has its own position, and rows of one article share one set of keys.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.nn.functional import embedding, embedding_bag, rms_norm

from legible.models.hub import ModelError
from legible.models.packing import Encodings, Example, encode


class Row(NamedTuple):
    request: int  # its number among the stepper's
    token: int
    slot: int
    position: int


def check_steppable(config: Any) -> None:
    if config.model_type not in ("t5", "mt5", "bart"):
        raise ModelError(
            f"Summaries are written by T5, mT5 and BART models, and {config.name_or_path} is a {config.model_type} one."
        )


class Stepper:
    """Keeps the keys and values of `slots` sequences of up to `tokens` tokens after their cues, and of their sources.

    At most `at_once` of the requests may be in one step, and by default all.
    """

    def __init__(
        self,
        model: Any,
        requests: Sequence[Example],
        slots: int,
        tokens: int,
        known: Encodings | None = None,
        at_once: int | None = None,
    ) -> None:
        check_steppable(model.config)
        self.model, self.known, length = model, known, tokens + max(len(one.cue) for one in requests)
        self.start, self.end = model.generation_config.decoder_start_token_id, model.config.eos_token_id
        self.decoder = self.model.get_decoder()
        self.is_t5 = model.config.model_type != "bart"
        if self.is_t5:
            self.layers = [block.layer for block in self.decoder.block]
            self.heads, width = model.config.num_heads, model.config.d_kv
            self.scale = 1.0
            bias = self.layers[0][0].SelfAttention.compute_bias(length, length)[0].transpose(0, 1)
        else:
            self.layers, self.heads = list(self.decoder.layers), model.config.decoder_attention_heads
            width = model.config.d_model // self.heads
            self.scale, bias = width**-0.5, torch.zeros(length, self.heads, length, device=model.device)
        future = torch.ones(length, length, dtype=torch.bool, device=model.device).triu(1)
        # By position, head and earlier position.
        self.bias = bias.detach().masked_fill(future[:, None], -torch.inf).to(model.dtype)
        self.cache = self.bias.new_zeros(len(self.layers), 2, slots, self.heads, length, width)
        self._cells = torch.arange(slots * self.heads * length, device=model.device).view(slots, -1, length)
        self.sources = list(dict.fromkeys(request.source for request in requests))
        self.source_of = [self.sources.index(request.source) for request in requests]
        room, longest = min(len(self.sources), at_once or len(requests)), max(map(len, self.sources))
        self.keys = self.bias.new_zeros(len(self.layers), room, self.heads, longest, width)
        self.values = self.bias.new_zeros(self.keys.mT.shape)  # a CPU reads them faster transposed
        self.padding = self.bias.new_zeros(room, self.heads, 1, longest)
        self.places: dict[int, int] = {}  # of the sources whose keys and values are held

    def _read(self, source: tuple[int, ...], place: int) -> None:
        states = self.known[source] if self.known else encode(self.model, source)
        self.padding[place, ..., : len(source)], self.padding[place, ..., len(source) :] = 0, -torch.inf
        for depth, layer in enumerate(self.layers):
            cross = layer[1].EncDecAttention if self.is_t5 else layer.encoder_attn
            projections = (cross.k, cross.v) if self.is_t5 else (cross.k_proj, cross.v_proj)
            for store, project in zip((self.keys, self.values.mT), projections, strict=True):
                store[depth, place, :, : len(source)] = self._split(project(states)).transpose(0, 1)

    def _hold(self, sources: list[int]) -> None:
        """Puts just these sources side by side at the front of their stores, so that one product serves them all."""
        free = sorted(set(range(len(sources))) - {self.places.get(source) for source in sources})
        self.places = {source: self.places[source] for source in sources if source in self.places}
        for source in sources:
            if source not in self.places:
                self._read(self.sources[source], self.places.setdefault(source, free.pop()))
            elif (behind := self.places[source]) >= len(sources):
                place = self.places[source] = free.pop()
                for store in (self.keys, self.values, self.padding[None]):
                    store[:, place] = store[:, behind]

    def copy(self, source: int, target: int, length: int) -> None:
        self.cache[:, :, target, :, :length] = self.cache[:, :, source, :, :length]

    def step(self, rows: list[Row]) -> torch.Tensor:
        """The next token's logits for each row."""
        self._hold(list(dict.fromkeys(self.source_of[row.request] for row in rows)))
        self._counts, numbered = [0] * len(self.places), []
        for request, *row in rows:
            place = self.places[self.source_of[request]]
            numbered.append((*row, place, self._counts[place]))
            self._counts[place] += 1
        numbered += numbered[-1:] * (-len(rows) % 4)  # each new number of rows has its kernels compiled
        columns = torch.tensor(numbered, device=self.model.device).T
        tokens, self._slots, self._positions, self._places, self._turns = columns
        self._reach = max(row.position for row in rows) + 1
        self._mask = self.bias[self._positions, :, None, : self._reach].flatten(0, 1)
        self._earlier = self._cells[:, :, : self._reach][self._slots].flatten(0, 1)
        hidden = self.decoder.embed_tokens(tokens)
        if self.is_t5:
            return self.model.lm_head(self._t5(hidden))[: len(rows)]
        return self.model.lm_head(self._bart(hidden))[: len(rows)] + self.model.final_logits_bias

    def _t5(self, hidden: torch.Tensor) -> torch.Tensor:
        def normed(norm: Any) -> torch.Tensor:  # T5's own takes seven calls
            return rms_norm(hidden, norm.weight.shape, norm.weight, norm.variance_epsilon)

        for depth, (first, second, third) in enumerate(self.layers):
            own, cross, read = first.SelfAttention, second.EncDecAttention, normed(first.layer_norm)
            hidden += own.o(self._attend_self(depth, own.q(read), own.k(read), own.v(read)))
            hidden += cross.o(self._attend_article(depth, cross.q(normed(second.layer_norm))))
            hidden += third.DenseReluDense(normed(third.layer_norm))
        hidden = normed(self.decoder.final_layer_norm)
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

    def _attend_self(self, depth: int, query: torch.Tensor, *key_and_value: torch.Tensor) -> torch.Tensor:
        for store, new in zip(self.cache[depth], key_and_value, strict=True):
            store[self._slots, :, self._positions] = self._split(new)
        keys, values = self.cache[depth].flatten(1, 3)
        queries = self._split(query).flatten(0, 1)[:, None]
        scores = torch.baddbmm(self._mask, queries, embedding(self._earlier, keys).mT, alpha=self.scale)
        # A bag sums the values where they lie, without gathering them first.
        summed = embedding_bag(self._earlier, values, mode="sum", per_sample_weights=scores[:, 0].softmax(-1))
        return summed.view_as(query)

    def _attend(
        self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, bias: torch.Tensor
    ) -> torch.Tensor:
        """For a few queries, plain products beat PyTorch's fused attention, and more so with the long factor first."""
        few = query.shape[1] <= 6
        scores = keys.bmm(query.mT).mT.contiguous() if few else query.bmm(keys.mT)
        weights = bias.add(scores, alpha=self.scale).softmax(-1)
        return values.bmm(weights.mT).mT if few and values.dtype == torch.float32 else weights.bmm(values.mT)

    def _attend_article(self, depth: int, query: torch.Tensor) -> torch.Tensor:
        # An article's rows stand where a sequence of queries would, so that its keys are read once.
        query, counts = self._split(query), self._counts
        padded = query.new_zeros(len(counts), self.heads, max(counts), query.shape[-1])
        padded[self._places, :, self._turns] = query
        queries, *held = (
            one.flatten(0, 1) for one in (padded, self.keys[depth], self.values[depth], self.padding)
        )
        # One product serves all articles, unless a CPU would spend most of it on the padding rows.
        sparse, end = query.is_cpu and max(counts) * len(counts) > 1.5 * len(query), 0
        for rows, alike in groupby(counts if sparse else [max(counts)] * len(counts)):
            part = slice(end, end := end + self.heads * len(list(alike)))
            queries[part, :rows] = self._attend(queries[part, :rows], *(one[part] for one in held))
        return padded[self._places, :, self._turns].flatten(1)
