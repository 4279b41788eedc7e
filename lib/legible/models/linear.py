"""Faster linear layers on a CPU: frozen weights laid out once for oneDNN, and LoRA's products added in place."""

import copy
from functools import cached_property, partial
from typing import Any

import torch
from peft.tuners.lora import Linear


class _PackedLinear(torch.nn.Module):
    """The same product, twice as fast on a few dozen rows."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight.new_empty(0), linear.bias  # T5 asks for the weight's type
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.contiguous(), 64)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")

    def __deepcopy__(self, copied: dict) -> "_PackedLinear":
        return self  # it never changes


def _packed_if_frozen(part: Any) -> Any:
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    frozen = isinstance(part, torch.nn.Linear) and not part.weight.requires_grad
    return _PackedLinear(part) if x86 and frozen and part.weight.device.type == "cpu" else part


def pack(model: Any) -> Any:
    """Replaces the frozen linear layers one by one, so that memory never holds two copies. They pass no gradient."""
    for name in [name for name, _ in model.named_children()]:
        setattr(model, name, pack(getattr(model, name)))
    return _packed_if_frozen(model)


def view(model: Any) -> Any:
    """A copy of the modules that shares their weights."""
    return copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})


def packed(model: Any) -> Any:
    """A view for inference. It shares the trainable weights, and so follows an adapter as that learns."""
    return pack(view(model))


class _Frozen:
    """Products with a frozen weight and with its transpose. A CPU packs each when it is first needed."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        self.linear = linear

    @cached_property
    def forward(self) -> Any:
        return _packed_if_frozen(self.linear)

    @cached_property
    def backward(self) -> Any:
        transposed = torch.nn.Linear(1, 1, bias=False, device="meta")
        transposed.weight = torch.nn.Parameter(self.linear.weight.T, False)
        return _packed_if_frozen(transposed)


class _Adapted(torch.autograd.Function):
    """x Wᵀ + (x Aᵀ) Bᵀ, where each low-rank product is added in place as it is computed."""

    @staticmethod
    def forward(saved: Any, rows: torch.Tensor, down: torch.Tensor, up: torch.Tensor, frozen: _Frozen) -> Any:
        low = rows @ down.T
        saved.save_for_backward(rows, low, down, up)
        saved.frozen = frozen
        return frozen.forward(rows).addmm_(low, up.T)

    @staticmethod
    def backward(saved: Any, *gradients: torch.Tensor) -> tuple:
        (rows, low, down, up), gradient = saved.saved_tensors, gradients[0].contiguous()
        of_low = gradient @ up
        of_rows = saved.frozen.backward(gradient).addmm_(of_low, down) if saved.needs_input_grad[0] else None
        return of_rows, of_low.T @ rows, (low.T @ gradient).T, None


def _forward(layer: Any, frozen: _Frozen, states: torch.Tensor) -> torch.Tensor:
    dtype = layer.base_layer.weight.dtype
    down = layer.lora_A["default"].weight.to(dtype)
    up = (layer.lora_B["default"].weight * layer.scaling["default"]).to(dtype)
    return _Adapted.apply(states.flatten(0, -2).to(dtype), down, up, frozen).unflatten(0, states.shape[:-1])


def fuse_adapter(tuned: Any) -> Any:
    """The same outputs and gradients, with less memory traffic. The adapter can no longer be switched off."""
    for layer in tuned.modules():
        if isinstance(layer, Linear) and not layer.fan_in_fan_out:
            layer.forward = partial(_forward, layer, _Frozen(layer.base_layer))  # type: ignore[method-assign]
    return tuned
