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
from transformers.modeling_outputs import BaseModelOutput

from legible.models.device import processes
from legible.models.loading import load_tokenizer, pad
from legible.models.training import Learner, total
from legible.summaries.prompts import Prompt, encode_requests, score_prompt
from legible.summaries.rewards import Reward, gaussian_reward, reward_all
from legible.summaries.steering import load_summarizer, save_summarizer
from legible.summaries.tally import add_tally, ask, token_counts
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
    value_rate: float = 1e-3
    temperature: float = 1.0  # under 1, rollouts are more like the greedy summaries that are scored
    relative: bool = False  # whether a rollout earns only its lead over the others for its article
    tally_rate: float = 0.0  # above 0, a steered policy is given a tally, and learns its gain at this rate


def next_kl_weight(weight: float, kl: float, settings: PPOSettings) -> float:
    error = min(max(kl / settings.kl_target - 1, -0.2), 0.2)
    return weight * (1 + error * settings.prompts * settings.rollouts / settings.kl_horizon)


def encode_once(model: Any, ids: torch.Tensor, mask: torch.Tensor, rollouts: int) -> dict[str, Any]:
    """Encodes each article once, and offers the states to all of its rollouts."""
    states = model.get_encoder()(input_ids=ids, attention_mask=mask)[0]
    return {
        "encoder_outputs": BaseModelOutput(states.repeat_interleave(rollouts, 0)),
        "attention_mask": mask.repeat_interleave(rollouts, 0),
    }


@torch.no_grad()
def draw(
    model: Any, encoded: dict[str, Any], tokens: int, temperature: float = 1.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """Samples from the model's own distribution, and masks what follows each summary's end.

    Any top-k, top-p or minimum length would draw from one distribution and score under another.
    """
    inputs = encoded | {"encoder_outputs": BaseModelOutput(encoded["encoder_outputs"][0].detach())}
    written = model.generate(
        **inputs, do_sample=True, top_k=0, temperature=temperature, max_new_tokens=tokens, use_cache=True
    )
    ended = (written[:, 1:] == model.config.eos_token_id).long()
    return written, (ended.cumsum(1) - ended == 0).float()


def score_tokens(
    model: Any, encoded: dict[str, Any], written: torch.Tensor, temperature: float = 1.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """The log-probability of each written token, and the decoder's state when it chose it."""
    output = model(**encoded, decoder_input_ids=written[:, :-1], output_hidden_states=True, use_cache=False)
    losses = torch.nn.functional.cross_entropy(
        output.logits.flatten(0, 1) / temperature, written[:, 1:].flatten(), reduction="none"
    )
    return -losses.view(len(written), -1), output.decoder_hidden_states[-1]


def train_ppo(
    examples: pd.DataFrame,
    model: Path,
    *,
    settings: PPOSettings,
    source_tokens: int,
    summary_tokens: int,
    folder: Path,
    reward: Reward = gaussian_reward,
    advantage: Callable[..., torch.Tensor] = gae,
    loss: Callable[..., torch.Tensor] = clipped_loss,
    prompt: Prompt = score_prompt,
) -> dict[str, Any]:
    """Trains on the `article` column, and returns the model and its curve of reward and KL.

    It runs in float32 with dropout off: either kind of noise would show up as KL that is not there.
    """
    state = processes()
    if settings.prompts < state.num_processes:
        raise ValueError(
            f"Each process needs an article. Raise ppo_prompts to {state.num_processes} or more."
        )
    tokenizer, policy = load_tokenizer(model), load_summarizer(model)
    reference = copy.deepcopy(policy).requires_grad_(False)
    critic = torch.nn.Linear(policy.config.hidden_size, 1, device=state.device)
    torch.nn.init.zeros_(critic.weight), torch.nn.init.zeros_(critic.bias)
    # A steered model learns only its steering: a decoder that is paid for syllables alone learns nonsense.
    learned = getattr(policy.requires_grad_(False), "steering", policy).requires_grad_(True)
    groups: list[dict[str, Any]] = [
        {"params": list(learned.parameters()), "lr": settings.rate},
        {"params": list(critic.parameters()), "lr": settings.value_rate},
    ]
    if settings.tally_rate:
        tally = add_tally(policy, token_counts(tokenizer, policy.steering.traits, examples["article"]))
        groups.append({"params": [tally.gain], "lr": settings.tally_rate})
    learner = Learner(torch.nn.ModuleList([policy, critic]), groups, folder)

    def judge(encoded: dict[str, Any], written: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        log_p, states = score_tokens(policy, encoded, written, settings.temperature)
        return log_p, critic(states.detach())[..., 0]

    for step in learner.steps(settings.steps, settings.seed):
        rng, mine = (
            np.random.default_rng([settings.seed, step]),
            slice(state.process_index, None, state.num_processes),
        )
        articles = examples["article"].iloc[rng.integers(len(examples), size=settings.prompts)[mine]]
        asked = rng.integers(settings.lowest_target, settings.highest_target + 1, settings.prompts)[mine]
        sources, _ = encode_requests(tokenizer, prompt, articles, asked.tolist(), source_tokens)
        ids, source_mask = pad(sources, tokenizer.pad_token_id)
        targets = asked.repeat(settings.rollouts).tolist()
        for network in (policy, reference):
            ask(network, targets, articles.repeat(settings.rollouts).tolist())

        # One pass draws the rollouts, gives their old probabilities and serves as the first epoch.
        encoded = encode_once(policy, ids, source_mask, settings.rollouts)
        written, mask = draw(policy, encoded, summary_tokens, settings.temperature)
        log_p, values = judge(encoded, written)
        with torch.no_grad():
            old_log_p = log_p.detach()
            frozen = not encoded["encoder_outputs"][0].requires_grad
            start = encoded if frozen else encode_once(reference, ids, source_mask, settings.rollouts)
            kl = (old_log_p - score_tokens(reference, start, written, settings.temperature)[0]) * mask
            summaries = tokenizer.batch_decode(written, skip_special_tokens=True)
            earned = reward_all(reward, summaries, targets)

            last = learner.curve[-1] if learner.curve else None
            kl_weight = (
                next_kl_weight(last["kl_weight"], last["kl"], settings) if last else settings.kl_weight
            )
            rewards = -kl_weight * kl
            paid = rewards.new_tensor(earned).view(-1, settings.rollouts)
            paid = paid - paid.mean(1, keepdim=True) if settings.relative else paid
            rewards[range(len(earned)), mask.sum(1).long() - 1] += paid.flatten()
            advantages = advantage(rewards, values, mask)
            returns, tokens = advantages + values, total(mask.sum())
            advantages = (advantages - total((advantages * mask).sum()) / tokens) * mask
            advantages = advantages / (total(advantages.square().sum()) / tokens + 1e-8).sqrt()

        for epoch in range(settings.epochs):
            if epoch:
                encoded = encoded if frozen else encode_once(policy, ids, source_mask, settings.rollouts)
                log_p, values = judge(encoded, written)
            losses = loss(log_p, old_log_p, advantages) + 0.5 * (values - returns).square()
            learner.update((losses * mask).sum() / tokens)

        failures = sum(math.isnan(fre_or_nan(summary)) for summary in summaries)
        sums = {"reward": sum(earned), "kl": kl.sum(), "tokens": mask.sum(), "failures": failures}
        means = {
            name: total(value).item() / (settings.prompts * settings.rollouts) for name, value in sums.items()
        }
        gain = tally.gain.item() if settings.tally_rate else 0.0
        learner.curve.append({"step": step, **means, "kl_weight": kl_weight, "gain": gain})
    return {
        "model": save_summarizer(policy, tokenizer, folder / "model"),
        "curve": pd.DataFrame(learner.curve),
    }
