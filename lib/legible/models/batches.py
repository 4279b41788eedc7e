"""Running a model over many texts with little padding and no repeated work."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from legible.models.device import processes

Scorer = Callable[[Sequence[str], Sequence[str]], np.ndarray]  # a number for each text and its counterpart
BATCH_TOKENS = {"cpu": 512}  # what stays in a CPU's cache. Other devices take 8,192


@torch.inference_mode()
def over_texts(
    work: Callable[[Any], torch.Tensor], tokenizer: Any, *columns: Sequence[str], **cut: Any
) -> np.ndarray:
    """`work(batch)` for each text, or each pair of texts, in their order. `cut` goes to the tokenizer."""
    items = list(zip(*columns, strict=True))
    distinct = list(dict.fromkeys(items))
    encoded = tokenizer(*map(list, zip(*distinct, strict=True)), **{"truncation": True} | cut)
    waiting = sorted(range(len(distinct)), key=lambda row: -len(encoded.input_ids[row]))
    found = {}  # type: dict[tuple, np.ndarray]
    while waiting:
        size = max(1, BATCH_TOKENS.get(processes().device.type, 8192) // len(encoded.input_ids[waiting[0]]))
        rows, waiting = waiting[:size], waiting[size:]
        batch = tokenizer.pad([{name: encoded[name][row] for name in encoded} for row in rows])
        results = work(batch.convert_to_tensors("pt").to(processes().device)).float().cpu().numpy()
        found |= {distinct[row]: result for row, result in zip(rows, results, strict=True)}
    return np.array([found[item] for item in items])
