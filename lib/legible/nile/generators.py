"""An explanation generator from a model that already writes: an encoder-decoder or a causal one."""

from pathlib import Path
from typing import Any

import pandas as pd
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, NoRepeatNGramLogitsProcessor

from legible.models.decoding import generate, greedy
from legible.models.loading import load_model, load_tokenizer, save_model
from legible.models.packing import Example
from legible.models.stepper import Stepper
from legible.models.training import Recipe, fit_seq2seq
from legible.nile.prompts import BANNED_REPEAT, generator_kind, prompts, prompts_and_targets, written_for


def train_generator(
    rows: pd.DataFrame,
    model: Path,
    *,
    language: str,
    recipe: Recipe,
    tokens: int,
    decoder_only: bool = False,
    folder: Path,
) -> dict[str, Any]:
    """Fine-tunes `model` on the rows' explanations. `decoder_only` freezes an encoder and its embeddings."""
    kind, tokenizer = generator_kind(model), load_tokenizer(model)
    sources, targets = prompts_and_targets(rows, tokenizer, kind, language, tokens)
    torch.manual_seed(recipe.seed)
    if kind == "seq2seq":
        network = load_model(model, AutoModelForSeq2SeqLM)
        for part in (network.get_encoder(), network.get_output_embeddings()):
            part.requires_grad_(not decoder_only)
        curve = fit_seq2seq(network, sources, targets, recipe, folder)
    else:
        from legible.models.causal import fit_causal  # TRL takes seconds to import

        network = load_model(model, AutoModelForCausalLM)
        curve = fit_causal(network, tokenizer, sources, targets, recipe, folder)
    return {"model": save_model(network, tokenizer, folder / "model"), "curve": curve}


def explain(
    rows: pd.DataFrame, generator: Path, model: Path, *, language: str, tokens: int, folder: Path
) -> pd.DataFrame:
    """The `id` of each row and the `text` that a generator, trained from `model`, writes for it."""
    kind, tokenizer = generator_kind(model), load_tokenizer(model)
    network = load_model(generator, AutoModelForSeq2SeqLM if kind == "seq2seq" else AutoModelForCausalLM)

    def write(chunk: pd.DataFrame) -> list[str]:
        sources = prompts(chunk, tokenizer, kind, language, tokens)
        if network.config.model_type in ("t5", "mt5"):
            written = _write_without_repeats(network, sources, tokens)
            return [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]
        ban = [_BanWithinExplanation(max(map(len, sources)) if kind == "causal" else 1)]
        return greedy(network, tokenizer, sources, tokens, logits_processor=ban)

    return written_for(rows, write, folder)


class _BanWithinExplanation(NoRepeatNGramLogitsProcessor):
    """transformers' own ban would also stop a causal model from quoting its prompt."""

    def __init__(self, prompt_length: int) -> None:
        super().__init__(BANNED_REPEAT)
        self.prompt_length = prompt_length

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        return super().__call__(input_ids[:, self.prompt_length :], scores)


def _write_without_repeats(network: Any, sources: list[list[int]], tokens: int) -> list[list[int]]:
    """What transformers' `generate` writes, but finished rows cost nothing more."""
    ban = NoRepeatNGramLogitsProcessor(BANNED_REPEAT)

    def choose(logits: torch.Tensor, written: list[list[int]]) -> torch.Tensor:
        return ban(logits.new_tensor(written, dtype=torch.long), logits).argmax(-1)  # type: ignore[arg-type]

    requests = [Example(tuple(source)) for source in sources]
    return generate(Stepper(network, len(sources), tokens), requests, tokens, choose)
