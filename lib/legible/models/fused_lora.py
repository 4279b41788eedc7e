"""Training PEFT's LoRA layers with less memory traffic, which is a quarter of their time on a CPU."""

from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear

from legible.models.stepper import packed


class _Adapted(torch.autograd.Function):
    """x Wᵀ + (x Aᵀ) Bᵀ, where each low-rank product is added in place as it is computed."""

    @staticmethod
    def forward(saved: Any, rows: torch.Tensor, down: torch.Tensor, up: torch.Tensor, frozen: Any) -> Any:
        low = rows @ down.T
        saved.save_for_backward(rows, low, down, up)
        saved.transposed = frozen[1]
        return frozen[0](rows).addmm_(low, up.T)

    @staticmethod
    def backward(saved: Any, *gradients: torch.Tensor) -> tuple:
        (rows, low, down, up), gradient = saved.saved_tensors, gradients[0].contiguous()
        of_low = gradient @ up
        of_rows = saved.transposed(gradient).addmm_(of_low, down) if saved.needs_input_grad[0] else None
        return of_rows, of_low.T @ rows, (low.T @ gradient).T, None


def _forward(layer: Any, frozen: Any, states: torch.Tensor) -> torch.Tensor:
    dtype = layer.base_layer.weight.dtype
    down = layer.lora_A["default"].weight.to(dtype)
    up = (layer.lora_B["default"].weight * layer.scaling["default"]).to(dtype)
    return _Adapted.apply(states.flatten(0, -2).to(dtype), down, up, frozen).unflatten(0, states.shape[:-1])


def fuse_adapter(tuned: Any) -> Any:
    """The same outputs and gradients. The adapter can no longer be switched off."""
    for layer in tuned.modules():
        if isinstance(layer, Linear) and not layer.fan_in_fan_out:
            transposed = torch.nn.Linear(layer.out_features, layer.in_features, bias=False, device="meta")
            transposed.weight = torch.nn.Parameter(layer.base_layer.weight.T.contiguous(), False)
            layer.forward = partial(_forward, layer, (packed(layer.base_layer), packed(transposed)))  # type: ignore[method-assign]
    return tuned
