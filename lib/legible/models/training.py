"""The one way to train: seeded batches, one or several processes, checkpoints that resume exactly."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from accelerate.utils import DistributedDataParallelKwargs, reduce

from legible.models.device import autocast, processes
from legible.models.resume import checkpoint_seconds, report, whole_file


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int  # over all processes together
    rate: float
    seed: int = 0
    dropout: bool = False
    precision: str = "auto"


def total(value: torch.Tensor | float) -> torch.Tensor:
    """The sum of `value` over all processes."""
    return reduce(torch.as_tensor(value, dtype=torch.float32, device=processes().device).detach(), "sum")


def trained_weights(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    return {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}


class _TrainedWeights(torch.nn.Module):
    """What Accelerate wraps in place of the model, whose encoder and decoder a loss may call one by one.

    Once a loss has passed through the wrapper, its backward pass averages these weights' gradients.
    """

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__()
        self.weights = torch.nn.ParameterList(weight for group in groups for weight in group["params"])

    def forward(self, loss: torch.Tensor) -> torch.Tensor:
        return loss * processes().num_processes  # so that the average is the sum


def _across_processes(weights: _TrainedWeights) -> torch.nn.Module:
    if processes().num_processes == 1:
        return weights
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)  # such as an encoder's pooler
    accelerator = Accelerator(cpu=processes().device.type == "cpu", kwargs_handlers=[unused])
    return accelerator.prepare_model(weights)


class Learner:
    """A model's optimizer and its checkpoint. `curve` has one row for each finished step."""

    def __init__(self, model: torch.nn.Module, groups: list[dict[str, Any]], folder: Path) -> None:
        self.model, self.checkpoint = model, folder / "checkpoint.pt"
        self.optimizer = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)
        self.curve: list[dict[str, float]] = []
        if self.checkpoint.exists():
            stored = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            for name, weight in trained_weights(model).items():
                weight.copy_(stored["weights"][name])
            self.optimizer.load_state_dict(stored["optimizer"])
            self.curve = stored["curve"]
        self._summed = _across_processes(_TrainedWeights(groups))

    def steps(self, count: int, seed: int) -> Iterator[int]:
        """The steps still to do. Each is seeded on its own, so a resumed run draws what an unbroken one does."""
        state, saved = processes(), time.monotonic()
        for step in range(len(self.curve), count):
            report(step, count)
            torch.manual_seed(int(np.random.default_rng([seed, step, state.process_index]).integers(2**62)))
            yield step
            if state.is_main_process and time.monotonic() - saved >= checkpoint_seconds():
                self._save()
                saved = time.monotonic()

    def _save(self) -> None:
        stored = {"weights": trained_weights(self.model), "optimizer": self.optimizer.state_dict()}
        with whole_file(self.checkpoint) as partial, partial.open("wb") as file:
            try:
                torch.save(stored | {"curve": self.curve}, file)
            except RuntimeError as error:  # torch.save hides a full disk behind an error of its own
                raise (error.__context__ or error) from None

    def update(self, loss: torch.Tensor) -> float:
        """One gradient step on the sum of every process's `loss`, which it returns."""
        value = total(loss).item()
        if not math.isfinite(value):
            raise FloatingPointError(
                f"The loss is {value} at step {len(self.curve)}. Lower the learning rate, or use float32."
            )
        self._summed(loss).backward()
        for group in self.optimizer.param_groups:
            torch.nn.utils.clip_grad_norm_(group["params"], 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return value


def bucketed_batches(lengths: Sequence[int], recipe: Recipe) -> list[np.ndarray]:
    """Every example once an epoch, in shuffled batches of similar length, so that little is padding."""
    rng, size, length = np.random.default_rng(recipe.seed), recipe.batch_size, np.asarray(lengths)
    batches = []
    for _ in range(recipe.epochs):
        order = rng.permutation(len(length))
        pools = np.split(order, range(16 * size, len(order), 16 * size))
        order = np.concatenate([pool[np.argsort(length[pool], kind="stable")] for pool in pools])
        epoch = np.split(order, range(size, len(order), size))
        batches += [epoch[number] for number in rng.permutation(len(epoch))]
    return batches


def batches_to_do(learner: Learner, lengths: Sequence[int], recipe: Recipe) -> Iterator[list[int]]:
    """The rows of each step that is left. The learning rate warms up, and then falls in a line to 0."""
    if not len(lengths):
        raise ValueError("There are no examples to train on. Raise the number of training rows.")
    batches = bucketed_batches(lengths, recipe)
    warmup = math.ceil(0.06 * len(batches))
    for step in learner.steps(len(batches), recipe.seed):
        share = min((step + 1) / warmup, (len(batches) - step) / (len(batches) - warmup + 1))
        learner.optimizer.param_groups[0]["lr"] = recipe.rate * share
        learner.model.train(recipe.dropout)
        yield batches[step].tolist()
    learner.model.eval()


def my_share(summed_loss: Callable[[list], torch.Tensor], rows: list, precision: str) -> torch.Tensor:
    """The summed loss of this process's part of the rows."""
    state = processes()
    mine = rows[state.process_index :: state.num_processes]
    with autocast(precision):
        # A process left without a row still has to take part in the sum of the gradients.
        return summed_loss(mine) if mine else 0 * summed_loss(rows[:1])


def trainable(model: torch.nn.Module, rate: float) -> dict[str, Any]:
    return {"params": [weight for weight in model.parameters() if weight.requires_grad], "lr": rate}


def fit(
    model: torch.nn.Module,
    summed_loss: Callable[[list[int]], torch.Tensor],
    lengths: Sequence[int],
    counts: Sequence[int],
    recipe: Recipe,
    folder: Path,
) -> pd.DataFrame:
    """Trains `model` in place, and returns the loss at each step.

    `summed_loss(rows)` adds up the loss of those examples, and `counts` says how many terms each adds.
    """
    learner = Learner(model, [trainable(model, recipe.rate)], folder)
    for rows in batches_to_do(learner, lengths, recipe):
        loss = my_share(summed_loss, rows, recipe.precision) / sum(counts[row] for row in rows)
        learner.curve.append({"step": len(learner.curve), "loss": learner.update(loss)})
    return pd.DataFrame(learner.curve)
