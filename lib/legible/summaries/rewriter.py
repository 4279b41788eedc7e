"""The rewriter: a LoRA adapter that says one sentence again at a reading level."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from peft.tuners.lora import LoraLayer

from legible.models.adapters import add_adapter, load_adapter, load_seq2seq, save_adapter
from legible.models.decoding import beam_search
from legible.models.linear import pack
from legible.models.loading import load_tokenizer
from legible.models.packing import Example, token_log_p
from legible.models.training import Recipe, fit

INSTRUCTION = "Rewrite this sentence:"
# The level opens the decoder's text, so that one encoding of a sentence serves every level.
CUES = {90: "easy:", 70: "plain:", 50: "formal:", 30: "academic:"}
BEAMS = 3
SENTENCES_AT_ONCE = 4
SOURCE_TOKENS = range(14, 129)  # it has seen no longer sentence, and it makes things up about a shorter one
REWRITE_TOKENS = 80
RANK = 8


def fit_rewrites(
    network: Any, tokenizer: Any, rows: pd.DataFrame, recipe: Recipe, folder: Path
) -> pd.DataFrame:
    cues = {f"level_{level}": cue for level, cue in CUES.items() if f"level_{level}" in rows}
    sources = tokenizer([f"{INSTRUCTION} {source}" for source in rows["source"]]).input_ids
    targets = [
        tokenizer([f"{cue} {row[level]}" for level, cue in cues.items()]).input_ids
        for _, row in rows.iterrows()
    ]
    counts = [sum(map(len, texts)) for texts in targets]

    def summed_loss(batch: list[int]) -> torch.Tensor:
        examples = [Example(tuple(sources[row]), (), target) for row in batch for target in targets[row]]
        return -token_log_p(network, examples)[0].sum()

    return fit(network, summed_loss, counts, counts, recipe, folder)


def train_rewriter(
    corpora: Sequence[pd.DataFrame], model: Path, name: str, recipe: Recipe, folder: Path, adapter: Path
) -> pd.DataFrame:
    """Trains one adapter on each corpus in turn, saves it to `adapter`, and returns the loss at each step."""
    network = add_adapter(load_seq2seq(model, recipe.precision), RANK, recipe.seed)
    tokenizer = load_tokenizer(model)
    curves = [
        fit_rewrites(network, tokenizer, rows, recipe, folder / f"corpus-{number}").assign(corpus=number)
        for number, rows in enumerate(corpora)
    ]
    save_adapter(network, name, adapter)
    return pd.concat(curves, ignore_index=True)


class Rewrite(NamedTuple):
    level: int
    text: str
    log_p: float


class Rewriter:
    """A base model with its adapter. `rewriter(sentences, levels)` lists each sentence's rewrites."""

    def __init__(self, model: Path, adapter: Path) -> None:
        self.tokenizer = load_tokenizer(model)
        network = load_adapter(load_seq2seq(model), adapter).get_base_model()
        # The encoder's adapter is kept apart, since the selector reads without it.
        for part in network.decoder.modules():
            if isinstance(part, LoraLayer):
                part.merge()
        self.network = pack(network.requires_grad_(False))
        self.cues = {
            level: self.tokenizer(cue, add_special_tokens=False).input_ids for level, cue in CUES.items()
        }

    def __call__(self, sentences: Sequence[str], levels: Sequence[int] = tuple(CUES)) -> list[list[Rewrite]]:
        sources = self.tokenizer([f"{INSTRUCTION} {text}" for text in sentences], verbose=False).input_ids
        asked = [
            (row, level) for row, ids in enumerate(sources) if len(ids) in SOURCE_TOKENS for level in levels
        ]
        rewrites: list[list[Rewrite]] = [[] for _ in sentences]
        size = SENTENCES_AT_ONCE * len(CUES)
        for batch in (asked[start : start + size] for start in range(0, len(asked), size)):
            requests = [Example(tuple(sources[row]), self.cues[level]) for row, level in batch]
            searched = beam_search(self.network, requests, BEAMS, REWRITE_TOKENS)
            for (row, level), found in zip(batch, searched, strict=True):
                for tokens, log_p in found:
                    if self.tokenizer.unk_token_id not in tokens:  # it would vanish from a name or an amount
                        text = self.tokenizer.decode(
                            tokens[len(self.cues[level]) :], skip_special_tokens=True
                        )
                        rewrites[row].append(Rewrite(level, text.strip(), log_p))
        return rewrites
