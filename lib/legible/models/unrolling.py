"""Writing one sequence for each source, token by token. A finished one leaves the batch."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

import torch

from legible.models.stepper import Stepper


@torch.inference_mode()
def unroll(
    stepper: Stepper,
    sources: Sequence[list[int]],
    tokens: int,
    choose: Callable[[list[int], torch.Tensor], torch.Tensor] = lambda rows, logits: logits.argmax(-1),
    nudge: Callable[[list[int], int, torch.Tensor], torch.Tensor] = lambda rows, depth, states: states,
) -> list[list[int]]:
    """Greedy by default. `choose` and `nudge` are told which rows still run. Equal sources are encoded once."""
    names = [tuple(source) for source in sources]
    memories = {name: stepper.encode(name) for name in dict.fromkeys(names)}
    written = [[stepper.model.generation_config.decoder_start_token_id] for _ in sources]
    running = list(range(len(sources)))
    for place in range(tokens):
        articles = [(memories[name], len(list(rows))) for name, rows in groupby(running, names.__getitem__)]
        rows = [(written[row][-1], row, place) for row in running]
        chosen = choose(running, stepper.step(rows, articles, partial(nudge, running)))
        for row, token in zip(running, chosen.tolist(), strict=True):
            written[row].append(token)
        running = [row for row in running if written[row][-1] != stepper.model.config.eos_token_id]
        if not running:
            break
    return [row[1:] for row in written]
