"""A causal model as a summarizer: fine-tuned on references, then rewarded by GRPO."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForCausalLM

from legible.models.decoding import greedy
from legible.models.device import choose_precision
from legible.models.loading import clip, load_model, load_tokenizer, save_model
from legible.models.resume import in_timed_chunks
from legible.models.training import Recipe
from legible.summaries.instruct import in_hindsight
from legible.summaries.prompts import TASK, score_prompt
from legible.summaries.rewards import Reward, reward_all

TARGETS = range(25, 96)


def causal_prompts(
    tokenizer: Any, articles: Iterable[str], targets: Iterable[float], tokens: int
) -> tuple[list[str], list[bool]]:
    """Each article's first `tokens` tokens and then its instruction, and whether the article was cut."""
    openings, cut = clip(tokenizer, articles, tokens)
    return [f"{TASK} {text}\n\n{score_prompt(fre)}" for text, fre in zip(openings, targets, strict=True)], cut


def train_start(
    examples: pd.DataFrame,
    model: Path,
    *,
    recipe: Recipe,
    source_tokens: int,
    summary_tokens: int,
    folder: Path,
) -> dict[str, Any]:
    """Fine-tunes on rows of `article` and `summary`, with the reference's own score in the prompt."""
    from legible.models.causal import fit_causal  # TRL takes seconds to import

    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForCausalLM)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    rows = in_hindsight(examples, tokenizer, summary_tokens - 1)
    prompts, _ = causal_prompts(tokenizer, rows["article"], rows["fre"], source_tokens)
    bodies = tokenizer((" " + rows["summary"]).tolist(), add_special_tokens=False).input_ids
    completions = [[*body[: summary_tokens - 1], tokenizer.eos_token_id] for body in bodies]
    curve = fit_causal(network, tokenizer, tokenizer(prompts).input_ids, completions, recipe, folder)
    return {"model": save_model(network, tokenizer, folder / "model"), "curve": curve}


def train_grpo(
    examples: pd.DataFrame,
    model: Path,
    *,
    reward: Reward,
    recipe: Recipe,
    steps: int,
    rollouts: int,
    source_tokens: int,
    summary_tokens: int,
    folder: Path,
) -> dict[str, Any]:
    """Trains on the `article` column, at random targets. Returns the model and its curve of reward and KL."""
    from legible.models.causal import fit_grpo

    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForCausalLM)
    rng, size = np.random.default_rng(recipe.seed), steps * recipe.batch_size
    articles, targets = np.resize(rng.permutation(examples["article"]), size), rng.choice(TARGETS, size)
    prompts, _ = causal_prompts(tokenizer, articles, targets, source_tokens)

    def earned(completions: list[str], target: list[float], **others: Any) -> list[float]:
        return reward_all(reward, [text.strip() for text in completions], target)

    rows = pd.DataFrame({"prompt": prompts, "target": targets})
    curve = fit_grpo(
        network, tokenizer, rows, earned, recipe, folder, rollouts=rollouts, tokens=summary_tokens
    )
    return {"model": save_model(network, tokenizer, folder / "model"), "curve": curve}


def write_causal(
    requests: pd.DataFrame,
    model: Path,
    *,
    source_tokens: int,
    summary_tokens: int,
    precision: str = "auto",
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds a greedy `summary`, `article_cut` and `seconds` to rows of `article` and `target`."""
    dtype = getattr(torch, choose_precision(precision))
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForCausalLM, dtype)

    def write(chunk: pd.DataFrame) -> pd.DataFrame:
        prompts, cut = causal_prompts(tokenizer, chunk["article"], chunk["target"], source_tokens)
        summaries = greedy(network, tokenizer, tokenizer(prompts).input_ids, summary_tokens)
        return chunk.assign(summary=summaries, article_cut=cut)

    return in_timed_chunks(requests, write, folder, 16)
