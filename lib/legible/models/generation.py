"""Plain greedy decoding, for encoder-decoder and causal models alike."""

from collections.abc import Sequence
from typing import Any

import torch

from legible.models.loading import pad


@torch.no_grad()
def greedy(
    model: Any, tokenizer: Any, sources: Sequence[list[int]], tokens: int, **settings: Any
) -> list[str]:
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
