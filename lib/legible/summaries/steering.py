"""A requested reading ease as a number inside the decoder, in place of words in the prompt."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForSeq2SeqLM

from legible.models.device import processes
from legible.models.loading import load_model, save_model
from legible.summaries.traits import TRAITS

FILE = "steering.safetensors"
PUSHES = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0)  # beyond these, summaries fall apart
TRAIT_GAIN = 10  # a trait's weight has further to go than a direction's entries, at the same learning rate


def push_of(fre: Any) -> Any:
    """About 0 for an ordinary news summary, 1 for an easy one and -1 for a hard one."""
    return (fre - 55) / 25


def steer(states: torch.Tensor, push: torch.Tensor, direction: torch.Tensor) -> torch.Tensor:
    """Moves each state along a learned direction, in proportion to the push and to the state's own size."""
    size = states.detach().square().mean(-1, keepdim=True).sqrt()
    return states + push * size * direction


class Steering(torch.nn.Module):
    """A direction before each decoder layer and the output layer, and a weight for each trait of a token."""

    def __init__(self, layers: int, width: int, traits: torch.Tensor) -> None:
        super().__init__()
        self.directions = torch.nn.Parameter(torch.zeros(layers + 1, width))
        self.weights = torch.nn.Parameter(torch.zeros(len(TRAITS)))
        self.register_buffer("traits", traits)
        # The FRE that each of PUSHES gives. Calibration replaces this guess with a measurement.
        self.register_buffer("eases", 55 + 25 * torch.tensor(PUSHES))
        self.push = torch.zeros(1, 1, 1)  # summary, token (or 1 for all of them), 1

    def pushes_for(self, targets: Sequence[float]) -> np.ndarray:
        return np.interp(targets, self.eases.tolist(), PUSHES)

    def shift(self, depth: int, layer: Any, inputs: tuple) -> tuple:
        return steer(inputs[0], self.push.to(inputs[0]), self.directions[depth]), *inputs[1:]

    def tilt(self, layer: Any, inputs: tuple, logits: torch.Tensor) -> torch.Tensor:
        return logits + self.push.to(logits) * (self.traits @ (TRAIT_GAIN * self.weights))


def add_steering(network: Any, traits: torch.Tensor) -> Steering:
    """Untrained, it changes nothing."""
    layers = next(part for part in network.get_decoder().modules() if isinstance(part, torch.nn.ModuleList))
    steering = network.steering = Steering(len(layers), network.config.hidden_size, traits).to(network.device)
    for depth, layer in enumerate([*layers, network.lm_head]):
        layer.register_forward_pre_hook(partial(steering.shift, depth))
    network.lm_head.register_forward_hook(steering.tilt)
    return steering


def aim(network: Any, targets: Sequence[float]) -> None:
    """Sets the target of each summary in the next batches. A model without steering has only its prompt."""
    if steering := getattr(network, "steering", None):
        steering.push = torch.tensor(steering.pushes_for(targets))[:, None, None]


def load_summarizer(folder: Path) -> Any:
    network = load_model(folder, AutoModelForSeq2SeqLM)
    if (folder / FILE).exists():
        stored = load_file(folder / FILE)
        add_steering(network, stored["traits"]).load_state_dict(stored)
    return network


def save_summarizer(network: Any, tokenizer: Any, folder: Path) -> Path:
    """An ordinary model's folder, with any steering and tally in files of their own. It spends the network."""
    for name in ("steering", "tally"):
        if part := getattr(network, name, None):
            delattr(network, name)
            if processes().is_main_process:
                folder.mkdir(parents=True, exist_ok=True)
                save_file(part.state_dict(), folder / f"{name}.safetensors")
    return save_model(network, tokenizer, folder)
