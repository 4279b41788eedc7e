"""A small classifier on a frozen encoder. It matches each token with another text's, and reads what differs."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import nn

from legible.models.device import processes
from legible.models.token_states import States
from legible.nile.design import Design
from legible.nile.processors import LABEL_NAMES

WIDTH = 64
SHARPNESS = 10  # of the softmax that turns a token's cosines into its match


class Tokens(NamedTuple):
    directions: torch.Tensor  # frozen and of length 1, for matching
    meanings: torch.Tensor  # learned
    real: torch.Tensor


class Standardized(nn.Module):
    """Gives each number a mean of 0 and a deviation of 1 in the examples that it was shown."""

    def __init__(self, examples: np.ndarray) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(examples.mean(0, dtype=np.float32)))
        self.deviation = nn.Buffer(torch.tensor(examples.std(0, dtype=np.float32)) + 1e-3)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return (states - self.mean) / self.deviation


class Comparison(nn.Module):
    """Sums up a text against others. Its least matched tokens count most."""

    def __init__(self) -> None:
        super().__init__()
        self.compare = nn.Linear(3 * WIDTH + 1, WIDTH)

    def forward(self, own: Tokens, others: list[Tokens]) -> torch.Tensor:
        matched, closeness = torch.zeros_like(own.meanings), torch.zeros_like(own.meanings[..., :1])
        if others:
            other = Tokens(*(torch.cat(part, dim=1) for part in zip(*others, strict=True)))
            cosines = (own.directions @ other.directions.mT).masked_fill(~other.real[:, None], -torch.inf)
            matched, closeness = (SHARPNESS * cosines).softmax(-1) @ other.meanings, cosines.amax(-1, True)
        found = self.compare(
            torch.cat([own.meanings, matched, own.meanings * matched, 4 * closeness - 2], -1)
        )
        found, weights = found.relu() * own.real[..., None], (1.001 - closeness) * own.real[..., None]
        return torch.cat([found.amax(1), (found * weights).sum(1) / weights.sum(1)], dim=1)


class Reader(nn.Module):
    """`examples` are rows by which to standardize. Where rows have `log_odds`, it corrects those."""

    def __init__(self, states: States, design: Design, examples: pd.DataFrame) -> None:
        super().__init__()
        self.states, self.design = states, design
        seen = np.concatenate(states.of(examples[list(design.texts)].to_numpy().ravel().tolist()))
        self.standardized, self.project = Standardized(seen), nn.Linear(seen.shape[1], WIDTH)
        self.of_pair, self.of_explanation = Comparison(), Comparison()
        self.head = nn.Sequential(
            nn.Dropout(0.1), nn.Linear(8 * WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, 2)
        )
        self.to(processes().device)

    def clipped(self, texts: pd.Series) -> tuple[list[str], list[bool]]:
        return texts.tolist(), self.states.were_cut(texts.tolist())

    def forward(self, rows: pd.DataFrame) -> torch.Tensor:
        pair = [
            self._tokens(rows[text].tolist())
            for text in ("premise", "hypothesis")
            if text in self.design.texts
        ]
        of_pair = [self.of_pair(own, [other]) for own, other in zip(pair, pair[::-1], strict=True)]
        names, nothing = (
            LABEL_NAMES[self.design.language],
            self.head[1].weight.new_zeros(len(rows), 2 * WIDTH),
        )

        def encode(texts: list[str]) -> torch.Tensor:
            read = [self._tokens(passage) for passage in passages(texts, names)]
            found = [self.of_explanation(own, pair + read[:n] + read[n + 1 :]) for n, own in enumerate(read)]
            found = [*(of_pair or [nothing] * 2), *found, *[nothing] * (2 - len(found))]
            return self.head(torch.cat(found, dim=1)).float()

        processor = self.design.processor
        scores = (
            processor(encode, rows["t_e"].tolist(), rows["t_c"].tolist(), names) if processor else encode([])
        )
        if "log_odds" not in rows:
            return scores
        return scores + scores.new_tensor([[odds, 0] for odds in rows["log_odds"]])

    def _tokens(self, texts: list[str]) -> Tokens:
        found, device = self.states.of(texts), processes().device
        lengths = torch.tensor(list(map(len, found)), device=device)
        real = torch.arange(lengths.max(), device=device) < lengths[:, None]
        states = self.standardized(torch.from_numpy(np.concatenate(found)).to(device).float())
        parts = (nn.functional.normalize(states), self.project(states))
        directions, meanings = (
            part.new_zeros(*real.shape, part.shape[1]).index_put((real,), part) for part in parts
        )
        return Tokens(directions, meanings, real)


def passages(texts: list[str], names: tuple[str, str]) -> list[list[str]]:
    """Texts that join two explanations under the labels' names are read as those two; any others, whole."""
    first, second = f"{names[0]}: ", f" {names[1]}: "
    if texts and all(text.startswith(first) and second in text for text in texts):
        return [[text.removeprefix(first).split(second, 1)[side] for text in texts] for side in (0, 1)]
    return [texts] if texts else []
