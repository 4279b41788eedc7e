"""Instruction tuning: the prompt describes the reference summary, and the model learns to write it."""

from pathlib import Path
from typing import Any

import pandas as pd
from transformers import AutoModelForSeq2SeqLM

from legible.models.loading import load_model, load_tokenizer, save_model
from legible.models.training import Recipe, fit_seq2seq
from legible.summaries.prompts import Prompt, encode_requests
from legible.text import fre_or_nan, one_line, split_sentences


def whole_sentences(tokenizer: Any, summary: str, tokens: int) -> str:
    """As many of the summary's first sentences as fit, on one line. A model should not learn to break off."""
    # T5 has no newline token: without stops of their own, a summary's lines would run together.
    sentences = split_sentences(one_line(summary))
    while len(sentences) > 1 and len(tokenizer(" ".join(sentences), verbose=False).input_ids) > tokens:
        sentences.pop()
    return " ".join(sentences)


def in_hindsight(examples: pd.DataFrame, tokenizer: Any, tokens: int) -> pd.DataFrame:
    """Adds what is `kept` of each reference, and its `fre`. A row without a score is left out."""
    kept = examples["summary"].map(lambda summary: whole_sentences(tokenizer, summary, tokens))
    scored = examples.assign(kept=kept, fre=kept.map(fre_or_nan)).dropna(subset="fre")
    if scored.empty:
        raise ValueError("No reference summary has a readability score. The formulas need English text.")
    return scored


def train_instruct(
    examples: pd.DataFrame,
    model: Path,
    *,
    prompt: Prompt,
    recipe: Recipe,
    source_tokens: int,
    summary_tokens: int,
    folder: Path,
) -> dict[str, Any]:
    """Fine-tunes on rows of `article` and `summary`. Returns the model, its loss curve and what was cut."""
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSeq2SeqLM)
    scored = in_hindsight(examples, tokenizer, summary_tokens)
    sources, cut = encode_requests(tokenizer, prompt, scored["article"], scored["fre"], source_tokens)
    targets = tokenizer(scored["kept"].tolist(), truncation=True, max_length=summary_tokens)
    curve = fit_seq2seq(network, sources, targets.input_ids, recipe, folder)
    counts = {
        "examples": len(scored),
        "without_score": len(examples) - len(scored),
        "articles_cut": sum(cut),
        "summaries_shortened": (scored["kept"].str.len() < scored["summary"].map(one_line).str.len()).sum(),
        "sentences_cut": sum(bool(encoding.overflowing) for encoding in targets.encodings),
    }
    saved = save_model(network, tokenizer, folder / "model")
    return {"model": saved, "curve": curve, "counts": pd.DataFrame([counts])}
