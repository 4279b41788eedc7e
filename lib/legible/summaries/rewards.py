"""What a summary earns for its reading ease, in PPO and in GRPO."""

import math
from collections.abc import Callable, Sequence

from legible.metrics.wording import repetition
from legible.text import fre_or_nan, score_text

Reward = Callable[[str, float], float]


def gaussian_reward(summary: str, target: float, sigma: float = 10.0) -> float:
    """1 for a summary at the target, 0.61 for one that misses by sigma, almost 0 beyond three."""
    miss = score_text(summary).fre - target
    return math.exp(-(miss**2) / (2 * sigma**2))


def guarded_reward(summary: str, target: float) -> float:
    """The same bell, with no pay for a stub, for a loop, or for breaking off in mid-sentence."""
    long_enough = min(1.0, score_text(summary).words / 30)
    fresh = (1 - repetition(summary)) ** 3
    finished = summary.rstrip("\"')]”’»").endswith((".", "!", "?"))
    return gaussian_reward(summary, target) * long_enough * fresh * (1.0 if finished else 0.5)


def reward_all(reward: Reward, summaries: list[str], targets: Sequence[float]) -> list[float]:
    """A summary that has no score is not shown to `reward`: it gets 0, or the batch's lowest if that is less."""
    earned = {
        row: float(reward(summary, targets[row]))
        for row, summary in enumerate(summaries)
        if not math.isnan(fre_or_nan(summary))
    }
    if not all(map(math.isfinite, earned.values())):
        raise ValueError("The reward function returned NaN or an infinity. It must return a finite number.")
    return [earned.get(row, min([0.0, *earned.values()])) for row in range(len(summaries))]
