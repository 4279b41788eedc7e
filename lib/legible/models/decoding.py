"""Writing text token by token: greedily, by sampling, or with a beam. Each request may force its first tokens."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import torch

from legible.models.loading import pad
from legible.models.packing import Encodings, Example
from legible.models.stepper import Row, Stepper


def likeliest(logits: torch.Tensor, written: list[list[int]]) -> torch.Tensor:
    return logits.argmax(-1)


def sampled(logits: torch.Tensor, written: list[list[int]], temperature: float = 1.0) -> torch.Tensor:
    """A draw from each row's distribution. One random number a row is far quicker than `torch.multinomial`."""
    below = (logits.float() / temperature).softmax(-1).cumsum(-1)
    return torch.searchsorted(below, torch.rand_like(below[:, :1]) * below[:, -1:])[:, 0]


@torch.inference_mode()
def generate(
    model: Any,
    requests: Sequence[Example],
    tokens: int,
    choose: Callable[[torch.Tensor, list[list[int]]], torch.Tensor] = likeliest,
    known: Encodings | None = None,
) -> list[list[int]]:
    """Up to `tokens` tokens after each request's cue. Equal sources are encoded once, and a finished row leaves."""
    stepper = Stepper(model, requests, len(requests), tokens, known)
    outputs: list[list[int]] = [[] for _ in requests]
    last, running, place = [stepper.start] * len(requests), list(range(len(requests))), 0
    while running:
        logits = stepper.step([Row(row, last[row], row, place) for row in running])
        chosen = choose(logits, [outputs[row] for row in running])
        for row, token in zip(running, chosen.tolist(), strict=True):
            if place < len(requests[row].cue):
                last[row] = requests[row].cue[place]
            else:
                last[row] = token
                outputs[row].append(token)
        running = [row for row in running if last[row] != stepper.end and len(outputs[row]) < tokens]
        place += 1
    return outputs


@torch.no_grad()
def greedy(
    model: Any, tokenizer: Any, sources: Sequence[list[int]], tokens: int, **settings: Any
) -> list[str]:
    """transformers' own decoding, for the causal and translation models that a `Stepper` cannot run."""
    causal = not model.config.is_encoder_decoder
    padding = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id
    ids, mask = pad(sources, padding, left=causal)
    written = model.generate(
        input_ids=ids,
        attention_mask=mask,
        max_new_tokens=tokens,
        pad_token_id=padding,
        use_cache=True,
        **settings,
    )
    written = written[:, ids.shape[1] :] if causal else written
    return [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]


class Hypothesis(NamedTuple):
    tokens: list[int]  # with the forced ones, and without the decoder's start token
    log_p: float  # of the tokens after the forced ones


class _Beam(NamedTuple):
    request: int
    slot: int
    tokens: list[int]
    log_p: float


@torch.inference_mode()
def beam_search(model: Any, requests: Sequence[Example], width: int, tokens: int) -> list[list[Hypothesis]]:
    """For each request, up to `width` hypotheses that end within `tokens` tokens.

    A hypothesis that ends keeps its place in the beam, so short ones cannot crowd out the rest.
    """
    stepper = Stepper(model, requests, len(requests) * width, tokens)
    start, end = stepper.start, stepper.end
    beams = [_Beam(request, request * width, [start], 0.0) for request in range(len(requests))]
    finished: list[list[Hypothesis]] = [[] for _ in requests]
    for place in range(tokens):
        logits = stepper.step([Row(beam.request, beam.tokens[-1], beam.slot, place) for beam in beams])
        log_ps, choices = (part.tolist() for part in logits.float().log_softmax(-1).topk(width))
        grown = []
        for request, rows in groupby(enumerate(beams), lambda row: row[1].request):
            forced, options = requests[request].cue, []
            for row, beam in rows:
                steps = (
                    [(0.0, forced[place])]
                    if place < len(forced)
                    else zip(log_ps[row], choices[row], strict=True)
                )
                options += [
                    beam._replace(tokens=[*beam.tokens, token], log_p=beam.log_p + log_p)
                    for log_p, token in steps
                ]
            best = sorted(options, key=lambda beam: -beam.log_p)[: width - len(finished[request])]
            finished[request] += [
                Hypothesis(beam.tokens[1:], beam.log_p) for beam in best if beam.tokens[-1] == end
            ]
            going_on = [beam for beam in best if beam.tokens[-1] != end]
            grown += _with_own_slots(
                stepper, going_on, range(request * width, (request + 1) * width), place + 1
            )
        if not (beams := grown):
            break
    return finished


def _with_own_slots(stepper: Stepper, beams: list[_Beam], slots: range, length: int) -> list[_Beam]:
    """A parent's first child takes over its slot. Any other gets a copy in a free one."""
    free = [slot for slot in slots if all(beam.slot != slot for beam in beams)]
    placed: list[_Beam] = []
    for beam in beams:
        if any(other.slot == beam.slot for other in placed):
            stepper.copy(beam.slot, free[-1], length)
            beam = beam._replace(slot=free.pop())
        placed.append(beam)
    return placed
