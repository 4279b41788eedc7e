"""One explanation generator for each label: premise and hypothesis in, explanation out."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from legible.models.generation import greedy
from legible.models.hub import ModelError
from legible.models.loading import clip, load_encoder, load_model, load_tokenizer, save_model
from legible.models.resume import in_chunks, whole_file
from legible.models.training import Recipe, fit, fit_seq2seq, restore_weights, save_weights
from legible.nile.prefix_lm import PrefixLM

FIELD_NAMES = {"en": ("Premise", "Hypothesis", "Explanation"), "ko": ("전제", "가설", "설명")}


def generator_kind(model: Path) -> str:
    config = AutoConfig.from_pretrained(model, trust_remote_code=False)
    if config.is_encoder_decoder:
        return "seq2seq"
    return "prefix" if config.model_type in ("bert", "roberta", "xlm-roberta") else "causal"


def _prompts(rows: pd.DataFrame, tokenizer: Any, kind: str, language: str, tokens: int) -> list[list[int]]:
    """Premise and hypothesis are cut alike, so that the cue to explain is never lost."""
    first, second, cue = FIELD_NAMES[language]
    premises, hypotheses = (clip(tokenizer, rows[text], tokens)[0] for text in ("premise", "hypothesis"))
    texts = [f"{first}: {p} {second}: {h} {cue}:" for p, h in zip(premises, hypotheses, strict=True)]
    return tokenizer(texts, add_special_tokens=kind != "causal").input_ids


def train_generator(
    rows: pd.DataFrame,
    model: Path,
    *,
    language: str,
    recipe: Recipe,
    tokens: int,
    layers: int = 0,
    folder: Path,
) -> dict[str, Any]:
    """Fine-tunes an encoder-decoder or a causal model, or an encoder (its first `layers`) as a prefix model."""
    rows = rows[rows["explanation"] != ""]
    if rows.empty:
        raise ValueError(
            "A generator has no explanation to learn from. Raise nli_train_rows, or bring more rows."
        )
    kind, tokenizer, saved = generator_kind(model), load_tokenizer(model), folder / "model"
    sources = _prompts(rows, tokenizer, kind, language, tokens)
    texts = [" " + text if kind == "causal" else text for text in rows["explanation"]]
    bodies = tokenizer(texts, add_special_tokens=False, truncation=True, max_length=tokens - 1).input_ids
    if sum(body.count(tokenizer.unk_token_id) for body in bodies) > 0.2 * sum(map(len, bodies)):
        raise ModelError(
            f"The {language} generator has no tokens for these explanations. Name another model."
        )
    targets = [[*body, _end_token(tokenizer)] for body in bodies]

    torch.manual_seed(recipe.seed)
    if kind == "seq2seq":
        network = load_model(model, AutoModelForSeq2SeqLM)
        curve = fit_seq2seq(network, sources, targets, recipe, folder)
        return {"model": save_model(network, tokenizer, saved), "curve": curve}
    if kind == "causal":
        from legible.models.causal import fit_causal  # TRL takes seconds to import

        network = load_model(model, AutoModelForCausalLM)
        curve = fit_causal(network, tokenizer, sources, targets, recipe, folder)
        return {"model": save_model(network, tokenizer, saved), "curve": curve}

    shape: dict[str, Any] = {
        "layers": layers,
        "vocabulary": sorted({t for target in targets for t in target}),
    }
    network = _prefix_lm(model, **shape)
    network.warm_start(targets)

    def summed_loss(batch: list[int]) -> torch.Tensor:
        return network.summed_loss([sources[row] for row in batch], [targets[row] for row in batch])

    lengths = [len(source) + len(target) for source, target in zip(sources, targets, strict=True)]
    curve = fit(network, summed_loss, lengths, [len(target) for target in targets], recipe, folder)
    with whole_file(save_weights(network, saved) / "shape.json") as file:
        file.write_text(json.dumps(shape))
    return {"model": saved, "curve": curve}


def explain(
    rows: pd.DataFrame, generator: Path, model: Path, *, language: str, tokens: int, folder: Path
) -> pd.DataFrame:
    """The `id` of each row and the `text` that a generator, trained from `model`, writes for it."""
    kind, tokenizer = generator_kind(model), load_tokenizer(model)
    write: Callable[[list[list[int]]], list[str]]
    if kind == "prefix":
        network = _prefix_lm(model, **json.loads((generator / "shape.json").read_text()))
        restore_weights(network, generator)

        def write(sources: list[list[int]]) -> list[str]:
            written = network.write(sources, _end_token(tokenizer), tokens)
            return [tokenizer.decode(row, skip_special_tokens=True).strip() for row in written]
    else:
        network = load_model(generator, AutoModelForSeq2SeqLM if kind == "seq2seq" else AutoModelForCausalLM)
        write = partial(greedy, network, tokenizer, tokens=tokens)

    def work(chunk: pd.DataFrame) -> pd.DataFrame:
        return chunk[["id"]].assign(text=write(_prompts(chunk, tokenizer, kind, language, tokens)))

    by_length = (rows["premise"] + rows["hypothesis"]).str.len().argsort(kind="stable")
    return in_chunks(rows.iloc[by_length], work, folder, 64) if len(rows) else rows[["id"]].assign(text="")


def _prefix_lm(model: Path, layers: int, vocabulary: list[int]) -> PrefixLM:
    # As a decoder it keeps a key-value cache; PrefixLM's own mask decides what each token sees.
    depth = {"num_hidden_layers": layers} if layers else {}
    return PrefixLM(load_encoder(model, is_decoder=True, add_pooling_layer=False, **depth), vocabulary)


def _end_token(tokenizer: Any) -> int:
    return tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id
