"""Writing with a masked language model, by filling one mask after another (Bao et al. 2021, s2s-ft).

The prompt is read both ways. Each written token has a mask at its position, which sees the prompt and the
earlier tokens, and predicts it. So the model keeps its pretrained task, and its pretrained output layer.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from legible.models.encoder import as_bias, run_layer
from legible.models.loading import pad
from legible.models.packing import Example


def who_sees_whom(positions: torch.Tensor, is_word: torch.Tensor, prompt: torch.Tensor) -> torch.Tensor:
    """By row, query and key. A token sees itself, the `prompt` first words, and the words before its position."""
    earlier = positions[:, None, :] < torch.maximum(positions, prompt[:, None])[:, :, None]
    itself = torch.eye(positions.shape[1], dtype=torch.bool, device=positions.device)
    return (earlier & is_word[:, None, :]) | itself


def _embed(network: Any, ids: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
    embeddings = network.base_model.embeddings
    first = getattr(embeddings, "padding_idx", -1) + 1  # RoBERTa's positions start after its padding's
    return embeddings(input_ids=ids, position_ids=positions + first, token_type_ids=torch.zeros_like(ids))


def _word_scores(network: Any, words: torch.Tensor) -> Callable[[torch.Tensor], torch.Tensor]:
    """The pretrained output layer, for these `words` alone. All of XLM-R's would cost twice its 12 layers."""
    output = network.get_output_embeddings()
    weight, bias = output.weight[words], output.bias[words]

    def scores(states: torch.Tensor) -> torch.Tensor:
        if network.config.model_type == "bert":
            states = network.cls.predictions.transform(states)
        else:
            states = network.lm_head.layer_norm(torch.nn.functional.gelu(network.lm_head.dense(states)))
        return torch.nn.functional.linear(states, weight, bias)

    return scores


def mask_logits(network: Any, examples: Sequence[Example], mask: int, words: torch.Tensor) -> torch.Tensor:
    """For each output token in turn, the scores of the `words`. One pass gives what `fill_masks` would see."""
    texts = [[*one.source, *one.cue, *one.output[:-1]] for one in examples]
    holes = [
        range(len(text) + 1 - len(one.output), len(text) + 1)
        for text, one in zip(texts, examples, strict=True)
    ]
    ids, real = pad([text + [mask] * len(hole) for text, hole in zip(texts, holes, strict=True)], mask)
    positions, _ = pad([[*range(len(text)), *hole] for text, hole in zip(texts, holes, strict=True)], 0)
    is_word = torch.arange(ids.shape[1], device=ids.device) < ids.new_tensor(list(map(len, texts)))[:, None]
    prompt = ids.new_tensor([len(one.source) for one in examples])
    bias = as_bias(who_sees_whom(positions, is_word, prompt), network.dtype)
    states = _embed(network, ids, positions)
    for layer in network.base_model.encoder.layer:
        states = run_layer(layer, states, bias)
    return _word_scores(network, words)(states[real.bool() & ~is_word])


def _remember(store: torch.Tensor, start: int, *new: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    end = start + new[0].shape[2]
    store[0, :, :, start:end], store[1, :, :, start:end] = new
    return store[0], store[1]  # whole, since a product with a part of it would copy that part


def _read_prompts(
    network: Any, sources: list[tuple[int, ...]], room: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each row's keys and values by layer, with room for more, and their attention bias. Equal prompts run once."""
    distinct = {source: place for place, source in enumerate(dict.fromkeys(sources))}
    ids, real = pad(list(distinct), 0, left=True)
    states = _embed(network, ids, (real.cumsum(1) - 1).clamp(min=0))
    layers, heads = network.base_model.encoder.layer, network.config.num_attention_heads
    store = states.new_zeros(len(layers), 2, heads, len(ids), ids.shape[1] + room, states.shape[2] // heads)
    bias = as_bias(torch.nn.functional.pad(real.bool(), (0, room))[:, None], network.dtype)
    for layer, kept in zip(layers, store, strict=True):
        states = run_layer(layer, states, bias, remember=partial(_remember, kept, 0))
    rows = ids.new_tensor([distinct[source] for source in sources])
    return store.index_select(3, rows), bias[rows].repeat(1, 2, 1)


@torch.inference_mode()
def fill_masks(
    network: Any,
    requests: Sequence[Example],
    tokens: int,
    choose: Callable[[torch.Tensor, list[list[int]]], torch.Tensor],
    *,
    mask: int,
    end: int,
    vocabulary: Sequence[int],
) -> list[list[int]]:
    """Up to `tokens` tokens after each request's cue, taken from the `vocabulary` and from its own prompt."""
    room = max(len(request.cue) for request in requests) + tokens
    store, bias = _read_prompts(network, [request.source for request in requests], room)
    listed = sorted({*vocabulary, *(token for request in requests for token in request.source[1:-1])})
    words = torch.tensor(listed, device=store.device)
    allowed = [torch.isin(words, words.new_tensor([*vocabulary, *one.source[1:-1]])) for one in requests]
    scores, barred = _word_scores(network, words), as_bias(torch.stack(allowed), network.dtype)
    chosen: list[list[int]] = [[] for _ in requests]  # as places in `listed`
    texts = [list(request.cue) for request in requests]
    rows, running = list(range(len(requests))), set(range(len(requests)))
    for step in range(room - 1):
        # The new word, and the mask after it. The next word's keys will overwrite the mask's.
        ids = words.new_tensor([[texts[row][step], mask] for row in rows])
        places = words.new_tensor([[len(requests[row].source) + step] for row in rows])
        states, start = _embed(network, ids, torch.cat([places, places + 1], 1)), store.shape[4] - room + step
        bias[:, :, start] = bias[:, 1, start + 1] = 0
        for layer, kept in zip(network.base_model.encoder.layer, store, strict=True):
            states = run_layer(layer, states, bias, remember=partial(_remember, kept, start))
        best = choose(scores(states[:, 1]) + barred[rows], [chosen[row] for row in rows])
        for row, place in zip(rows, best.tolist(), strict=True):
            if step + 1 == len(texts[row]):  # its cue has been read
                texts[row].append(listed[place])
                if row in running:
                    chosen[row].append(place)
                if listed[place] == end or len(chosen[row]) == tokens:
                    running.discard(row)
        if not running:
            break
        if len(running) <= 0.75 * len(rows):  # dropping a row copies the store, so they leave in groups
            left = words.new_tensor([rows.index(row) for row in sorted(running)])
            store, bias, rows = store.index_select(3, left), bias[left], sorted(running)
    return [[listed[place] for place in places] for places in chosen]
