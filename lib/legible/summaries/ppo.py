"""PPO for an encoder-decoder summarizer, rewarded for hitting a requested reading ease."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn.utils.rnn import pad_sequence

from legible.models.adapters import save_adapter
from legible.models.decoding import generate, sampled
from legible.models.device import autocast, processes
from legible.models.linear import packed
from legible.models.loading import load_tokenizer
from legible.models.packing import Example, encode, token_log_p
from legible.models.training import Learner, total, trainable
from legible.summaries.instruct import Setup
from legible.summaries.prompts import score_prompt
from legible.summaries.rewards import Reward, gaussian_reward, reward_all
from legible.text import fre_or_nan


def gae(
    rewards: torch.Tensor, values: torch.Tensor, mask: torch.Tensor, gamma: float = 0.99, lam: float = 0.95
) -> torch.Tensor:
    """Each token's advantage: its own surprise, plus the discounted surprises that follow it."""
    rewards, values = rewards * mask, values * mask
    advantages = torch.zeros_like(rewards)
    next_value = next_advantage = torch.zeros_like(rewards[:, 0])
    for t in reversed(range(rewards.shape[1])):
        surprise = rewards[:, t] + gamma * next_value - values[:, t]
        advantages[:, t] = surprise + gamma * lam * next_advantage
        next_value, next_advantage = values[:, t], advantages[:, t]
    return advantages


def clipped_loss(
    log_p: torch.Tensor, old_log_p: torch.Tensor, advantages: torch.Tensor, clip: float = 0.2
) -> torch.Tensor:
    """Each token's loss. Moving its probability by more than `clip` earns nothing further."""
    ratio = torch.exp(log_p - old_log_p)
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


@dataclass(frozen=True)
class PPOSettings:
    steps: int
    prompts: int  # articles in a step, over all processes together
    rollouts: int  # summaries drawn for each
    rate: float
    epochs: int = 4
    seed: int = 0
    lowest_target: int = 10
    highest_target: int = 95
    kl_weight: float = 0.05
    kl_target: float = 6.0
    kl_horizon: int = 10_000  # summaries over which the weight can change by a fifth
    value_rate: float = 1e-2
    centred: bool = False  # whether a rollout earns only its lead over the others for its request


def next_kl_weight(weight: float, kl: float, settings: PPOSettings) -> float:
    error = min(max(kl / settings.kl_target - 1, -0.2), 0.2)
    return weight * (1 + error * settings.prompts * settings.rollouts / settings.kl_horizon)


class Policy:
    """The summarizer that learns, a frozen copy of how it started, and a critic that reads its decoder's states.

    Dropout stays off, and rollouts have no top-k, top-p or minimum length: each would show up as KL that is not there.
    """

    def __init__(self, start: Path | None, setup: Setup, settings: PPOSettings) -> None:
        self.setup, self.tokenizer = setup, load_tokenizer(setup.model)
        self.network = setup.trainable(start, settings.seed)
        frozen = {id(weight): weight for weight in self.network.parameters() if not weight.requires_grad}
        self.reference = copy.deepcopy(self.network, frozen).requires_grad_(False)
        self.critic = torch.nn.Linear(self.network.config.hidden_size, 1, device=self.network.device)
        torch.nn.init.zeros_(self.critic.weight), torch.nn.init.zeros_(self.critic.bias)
        self.sampler = packed(self.network.get_base_model())

    @torch.no_grad()
    def sample(self, articles: list[str], targets: list[int]) -> tuple[list[Example], list[str]]:
        """A rollout for each article and target, as tokens and as text."""
        requests = self.setup.encode(self.tokenizer, score_prompt, articles, targets)
        sources = {request.source for request in requests if self.setup.in_decoder}
        self.known = {source: encode(self.network, source) for source in sources}
        outputs = generate(self.sampler, requests, self.setup.summary_tokens, sampled, self.known)
        rollouts = [
            request._replace(output=output) for request, output in zip(requests, outputs, strict=True)
        ]
        return rollouts, self.tokenizer.batch_decode(outputs, skip_special_tokens=True)

    def score(self, rollouts: list[Example], as_it_started: bool = False) -> list[torch.Tensor]:
        """Each token's log-probability and value, and a mask of the real tokens, with a row for each rollout."""
        with autocast(self.setup.precision):
            log_p, states = token_log_p(
                self.reference if as_it_started else self.network, rollouts, self.known
            )
        values = self.critic(torch.nn.functional.normalize(states.detach().float()))[:, 0]
        lengths = [len(rollout.output) for rollout in rollouts]
        return [
            pad_sequence(list(part.split(lengths)), True) for part in (log_p, values, torch.ones_like(log_p))
        ]


def standardized(advantages: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    tokens = total(mask.sum())
    centred = (advantages - total((advantages * mask).sum()) / tokens) * mask
    return centred / (total(centred.square().sum()) / tokens + 1e-8).sqrt()


def ppo_step(
    policy: Policy,
    learner: Learner,
    articles: list[str],
    targets: list[int],
    kl_weight: float,
    settings: PPOSettings,
    reward: Reward = gaussian_reward,
    advantage: Callable[..., torch.Tensor] = gae,
    loss: Callable[..., torch.Tensor] = clipped_loss,
) -> dict[str, Any]:
    # 1. Write, and score what was written.
    rollouts, summaries = policy.sample(articles, targets)
    earned = reward_all(reward, summaries, targets)
    log_p, values, mask = policy.score(rollouts)

    # 2. Every token pays for straying from the start, and the last one is paid the reward.
    with torch.no_grad():
        old_log_p = log_p.detach()
        kl = old_log_p - policy.score(rollouts, as_it_started=True)[0]
        paid = kl.new_tensor(earned).view(-1, settings.rollouts)
        if settings.centred:
            paid = paid - paid.mean(1, keepdim=True)
        rewards = -kl_weight * kl
        rewards[range(len(earned)), mask.sum(1).long() - 1] += paid.flatten()
        advantages = advantage(rewards, values, mask)
        returns, advantages = advantages + values, standardized(advantages, mask)

    # 3. Move the policy toward its better tokens, and the critic toward the returns.
    for epoch in range(settings.epochs):
        if epoch:
            log_p, values, mask = policy.score(rollouts)
        losses = loss(log_p, old_log_p, advantages) + 0.5 * (values - returns).square()
        learner.update((losses * mask).sum() / total(mask.sum()))

    failures = sum(math.isnan(fre_or_nan(summary)) for summary in summaries)
    return {"reward": sum(earned), "kl": kl.sum(), "tokens": mask.sum(), "failures": failures}


def train_ppo(
    rows: pd.DataFrame, start: Path | None, setup: Setup, settings: PPOSettings, folder: Path, **method: Any
) -> dict[str, Any]:
    """Trains the adapter `start` on the `article` column. `method` is `ppo_step`'s reward, advantage and loss."""
    state, pool = processes(), rows["article"].drop_duplicates().to_numpy()
    if settings.prompts < state.num_processes:
        raise ValueError(
            f"Each process needs an article. Raise ppo_prompts to {state.num_processes} or more."
        )
    policy, mine = Policy(start, setup, settings), slice(state.process_index, None, state.num_processes)
    groups = [trainable(policy.network, settings.rate), trainable(policy.critic, settings.value_rate)]
    learner = Learner(torch.nn.ModuleList([policy.network, policy.critic]), groups, folder)
    for step in learner.steps(settings.steps, settings.seed):
        rng = np.random.default_rng([settings.seed, step])
        articles = rng.choice(pool, settings.prompts)
        targets = rng.integers(settings.lowest_target, settings.highest_target + 1, settings.prompts)
        asked: list[Any] = [part[mine].repeat(settings.rollouts).tolist() for part in (articles, targets)]
        last = learner.curve[-1] if learner.curve else None
        kl_weight = next_kl_weight(last["kl_weight"], last["kl"], settings) if last else settings.kl_weight
        sums = ppo_step(policy, learner, asked[0], asked[1], kl_weight, settings, **method)
        count = settings.prompts * settings.rollouts
        means = {name: total(value).item() / count for name, value in sums.items()}
        learner.curve.append({"step": step, **means, "kl_weight": kl_weight})
    adapter = save_adapter(policy.network, setup.name, folder / "adapter")
    return {"model": adapter, "curve": pd.DataFrame(learner.curve)}
