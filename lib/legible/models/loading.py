"""Loading and saving models, and turning texts into their input."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from safetensors import safe_open
from transformers import AutoModel, AutoTokenizer, GenerationConfig, PreTrainedConfig, logging
from transformers.activations import NewGELUActivation

from legible.models.device import processes


def load_tokenizer(folder: Path, **settings: Any) -> Any:
    # KLUE RoBERTa has one token type, and BERT's tokenizer, which would give a second text another.
    if PreTrainedConfig.get_config_dict(folder)[0].get("type_vocab_size") == 1:
        settings["model_input_names"] = ["input_ids", "attention_mask"]
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **settings)


def _open_unmapped(*args: Any, **options: Any) -> Any:
    """A mapped file would stay in memory beside its converted weights: 3 GB more for Flan-T5-large."""
    return safe_open(*args, **options | {"backend": "pread"})


@contextmanager
def _quiet_loading() -> Iterator[None]:
    """transformers would draw a bar, list the layers that we leave out, and give advice that ruins Flan-T5."""
    level = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


def load_model(
    folder: Path, kind: Any = AutoModel, dtype: torch.dtype = torch.float32, **settings: Any
) -> Any:
    """A model on this process's device, with dropout off.

    Flan-T5 warns about tied weights as it loads. Leave it so: retying or resizing them ruins the model.
    """
    settings.setdefault("attn_implementation", None)  # or config.json could name a kernel on the hub
    with _quiet_loading(), patch("transformers.modeling_utils.safe_open", _open_unmapped):
        model = kind.from_pretrained(folder, dtype=dtype, trust_remote_code=False, **settings)
    if model.can_generate():
        # A checkpoint's own beams, length limits and trigram bans would change every method in silence.
        special = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
        model.generation_config = GenerationConfig(
            **{n: getattr(model.generation_config, n) for n in special}
        )
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                setattr(module, name, torch.nn.GELU(approximate="tanh"))  # the same function in one pass
    return model.to(processes().device).eval()


def save_model(model: Any, tokenizer: Any, folder: Path) -> Path:
    if processes().is_main_process:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    processes().wait_for_everyone()
    return folder


def pad(rows: Sequence[Sequence[int]], value: int, left: bool = False) -> tuple[torch.Tensor, torch.Tensor]:
    """Token ids as one padded tensor, and the mask of its real tokens."""
    side, device = "left" if left else "right", processes().device
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, value, side)
    mask = torch.nn.utils.rnn.pad_sequence([torch.ones(len(row)) for row in rows], True, 0, side)
    return ids.to(device), mask.long().to(device)


def clip(tokenizer: Any, texts: Iterable[str], tokens: int) -> tuple[list[str], list[bool]]:
    """Each text up to the end of its first `tokens` tokens, and whether that cut it."""
    whole = list(texts)
    spans = tokenizer(
        whole, add_special_tokens=False, return_offsets_mapping=True, verbose=False
    ).offset_mapping
    cut = [len(own) > tokens for own in spans]
    return [
        t[: own[tokens - 1][1]] if long else t for t, own, long in zip(whole, spans, cut, strict=True)
    ], cut
