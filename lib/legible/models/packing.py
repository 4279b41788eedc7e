"""Scoring several outputs of one source in one pass through an encoder-decoder model."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch
from torch.nn.utils.rnn import pad_sequence

from legible.models.loading import pad

Encodings = Mapping[tuple[int, ...], torch.Tensor]  # a frozen encoder's states, by source


class Example(NamedTuple):
    source: tuple[int, ...]
    cue: Sequence[int] = ()  # the decoder is given these tokens first, and is not scored on them
    output: Sequence[int] = ()


def by_source(examples: Sequence[Example]) -> list[list[Example]]:
    """Neighbours that have one source."""
    return [list(group) for _, group in groupby(examples, lambda example: example.source)]


@torch.no_grad()
def encode(network: Any, source: Sequence[int]) -> torch.Tensor:
    """The encoder's states for one source. transformers' T5 would copy each layer's attention scores three times."""
    encoder, ids = network.get_encoder(), torch.tensor(source, device=network.device)
    if network.config.model_type == "bart":
        return encoder(input_ids=ids[None])[0][0]
    layers, hidden = [block.layer for block in encoder.block], encoder.embed_tokens(ids)
    # The bias depends on distance alone, so its first row and column give all of it.
    by_distance = layers[0][0].SelfAttention.compute_bias
    line = torch.cat([by_distance(len(ids), 1)[0, :, 1:, 0].flip(1), by_distance(1, len(ids))[0, :, 0]], 1)
    bias = line.unfold(1, len(ids), 1).index_select(1, torch.arange(len(ids), device=ids.device).flip(0))
    scores = torch.empty_like(bias)
    for first, feed_forward in layers:
        own, normed = first.SelfAttention, first.layer_norm(hidden)
        query, keys, values = (
            p(normed).view(len(ids), len(bias), -1).transpose(0, 1) for p in (own.q, own.k, own.v)
        )
        torch.softmax(torch.bmm(query, keys.mT, out=scores).add_(bias), -1, out=scores)
        hidden = feed_forward(hidden + own.o((scores @ values).transpose(0, 1).flatten(1)))
    return encoder.final_layer_norm(hidden)


def token_log_p(
    network: Any, examples: Sequence[Example], known: Encodings | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The log-probability of each output token, example after example, and the decoder's state that chose it.

    The outputs of one source lie end to end, and cannot see each other. T5's positions are relative, so this
    equals scoring separate rows, with one encoding and less padding. BART's are not, so it gets a row for each.
    """
    relative = network.config.model_type != "bart"
    groups = by_source(examples) if relative else [[example] for example in examples]
    # A CPU is fastest on a few hundred tokens at a time, since they stay in its cache.
    one_by_one = network.device.type == "cpu" and len(groups[0]) > 1 and len(groups[0][0].source) > 128
    batches = [[group] for group in groups] if one_by_one else [groups]
    log_p, states = zip(*(_score_rows(network, batch, known) for batch in batches), strict=True)
    return torch.cat(log_p), torch.cat(states)


def _score_rows(
    network: Any, groups: list[list[Example]], known: Encodings | None
) -> tuple[torch.Tensor, torch.Tensor]:
    def end_to_end(part: Callable[[int, Example], list[int]], padding: int) -> torch.Tensor:
        rows = [[token for place, one in enumerate(group) for token in part(place, one)] for group in groups]
        return pad(rows, padding)[0]

    start, sources = network.generation_config.decoder_start_token_id, [group[0].source for group in groups]
    given = end_to_end(lambda _, one: [start, *one.cue, *one.output[:-1]], start)
    wanted = end_to_end(lambda _, one: [-1] * len(one.cue) + list(one.output), -1)
    owner = end_to_end(lambda place, one: [place] * (len(one.cue) + len(one.output)), -1)
    visible = (owner[:, :, None] == owner[:, None, :]).tril()[:, None]
    ids, mask = pad(sources, network.config.pad_token_id)
    result = network(
        input_ids=ids,
        attention_mask=mask,
        encoder_outputs=(pad_sequence([known[source] for source in sources], True),) if known else None,
        decoder_input_ids=given,
        decoder_attention_mask=torch.zeros_like(visible, dtype=network.dtype).masked_fill(
            ~visible, -torch.inf
        ),
        output_hidden_states=True,
        use_cache=False,
    )
    losses = torch.nn.functional.cross_entropy(
        result.logits.flatten(0, 1), wanted.flatten(), ignore_index=-1, reduction="none"
    )
    return -losses[wanted.flatten() >= 0], result.decoder_hidden_states[-1][wanted >= 0]
