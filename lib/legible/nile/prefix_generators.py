"""An explanation generator from an encoder, which has never written: see `PrefixLM`."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from legible.models.loading import load_encoder, load_tokenizer
from legible.models.resume import whole_file
from legible.models.training import Recipe, fit, restore_weights, save_weights
from legible.nile.prefix_lm import PrefixLM
from legible.nile.prompts import end_token, prompts, prompts_and_targets, written_for


def train_prefix_generator(
    rows: pd.DataFrame,
    model: Path,
    *,
    language: str,
    recipe: Recipe,
    tokens: int,
    layers: int = 0,
    folder: Path,
) -> dict[str, Any]:
    """Teaches the encoder's first `layers` (0: all) to write the rows' explanations."""
    sources, targets = prompts_and_targets(rows, load_tokenizer(model), "prefix", language, tokens)
    vocabulary = sorted({token for target in targets for token in target})
    torch.manual_seed(recipe.seed)
    network = _prefix_lm(model, layers, vocabulary)
    network.warm_start(targets)

    def summed_loss(batch: list[int]) -> torch.Tensor:
        return network.summed_loss([sources[row] for row in batch], [targets[row] for row in batch])

    lengths = [len(source) + len(target) for source, target in zip(sources, targets, strict=True)]
    curve = fit(network, summed_loss, lengths, [len(target) for target in targets], recipe, folder)
    with whole_file(save_weights(network, folder / "model") / "shape.json") as file:
        file.write_text(json.dumps({"layers": layers, "vocabulary": vocabulary}))
    return {"model": folder / "model", "curve": curve}


def explain_from_prefix(
    rows: pd.DataFrame, generator: Path, model: Path, *, language: str, tokens: int, folder: Path
) -> pd.DataFrame:
    """The `id` of each row and the `text` that a generator, trained from `model`, writes for it."""
    tokenizer = load_tokenizer(model)
    network = _prefix_lm(model, **json.loads((generator / "shape.json").read_text()))
    restore_weights(network, generator)

    def write(chunk: pd.DataFrame) -> list[str]:
        written = network.write(
            prompts(chunk, tokenizer, "prefix", language, tokens), end_token(tokenizer), tokens
        )
        return [tokenizer.decode(row, skip_special_tokens=True).strip() for row in written]

    return written_for(rows, write, folder)


def _prefix_lm(model: Path, layers: int, vocabulary: list[int]) -> PrefixLM:
    # As a decoder it keeps a key-value cache; PrefixLM's own mask decides what each token sees.
    depth = {"num_hidden_layers": layers} if layers else {}
    return PrefixLM(load_encoder(model, is_decoder=True, add_pooling_layer=False, **depth), vocabulary).eval()
