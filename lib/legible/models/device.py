"""Where a model runs, and at what precision."""

import os
from contextlib import AbstractContextManager

import torch
from accelerate import PartialState


def processes() -> PartialState:
    """This process's device and its place among the launched ones (alone, in a notebook's kernel)."""
    # Without cpu=True, launched processes on a machine with no GPU would each run on their own.
    no_gpu = not (torch.cuda.is_available() or torch.backends.mps.is_available())
    return PartialState(cpu=no_gpu or os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true")


def choose_precision(precision: str = "auto") -> str:
    """bfloat16 only where the hardware has it: emulated, it is slower than float32. T5 overflows float16."""
    if precision != "auto":
        return precision
    device = processes().device.type
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def autocast(precision: str) -> AbstractContextManager:
    enabled = choose_precision(precision) == "bfloat16"
    return torch.autocast(processes().device.type, dtype=torch.bfloat16, enabled=enabled)
