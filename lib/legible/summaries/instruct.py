"""Instruction tuning: the prompt describes the reference summary, and the model learns to write it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from legible.models.adapters import (
    add_adapter,
    base_name,
    is_decoder_only,
    load_adapter,
    load_seq2seq,
    save_adapter,
)
from legible.models.hub import fetch_model
from legible.models.linear import fuse_adapter, pack
from legible.models.loading import load_tokenizer
from legible.models.packing import Example, by_source, token_log_p
from legible.models.training import Learner, Recipe, batches_to_do, my_share, trainable
from legible.summaries.prompts import TASK, Prompt
from legible.text import fre_or_nan, one_line, split_sentences

RANK = 16


def encode_requests(
    tokenizer: Any, instructions: Iterable[str], articles: Iterable[str], tokens: int, in_decoder: bool
) -> list[Example]:
    """Each article in at most `tokens` tokens. Its instruction stands before it, or opens the decoder's text."""
    requests = []
    for instruction, article in zip(instructions, articles, strict=True):
        opening = TASK if in_decoder else f"{instruction} {TASK}"
        if len(tokenizer(opening).input_ids) >= tokens:
            raise ValueError(f"{opening!r} leaves no room for the article. Raise source_tokens ({tokens}).")
        source = tokenizer(f"{opening} {article}", truncation=True, max_length=tokens).input_ids
        cue = tokenizer(instruction, add_special_tokens=False).input_ids if in_decoder else []
        requests.append(Example(tuple(source), cue))
    return requests


@dataclass(frozen=True)
class Setup:
    """The pretrained model, how much text it handles, and where its instruction goes."""

    model: Path
    name: str  # by which others find that model
    source_tokens: int = 512
    summary_tokens: int = 100
    in_decoder: bool = True  # if so, the encoder stays frozen, and reads an article once for all levels
    precision: str = "auto"

    @classmethod
    def of(cls, folder: Path, **settings: Any) -> "Setup":
        """For the folder of an adapter, or of a whole model."""
        if not (folder / "adapter_config.json").is_file():
            return cls(folder, str(folder), in_decoder=False, **settings)
        name = base_name(folder)
        return cls(fetch_model(name), name, in_decoder=is_decoder_only(folder), **settings)

    def encode(self, tokenizer: Any, prompt: Prompt, articles: Any, targets: Any) -> list[Example]:
        instructions = [prompt(target) for target in targets]
        return encode_requests(tokenizer, instructions, articles, self.source_tokens, self.in_decoder)

    def trainable(self, start: Path | None, seed: int) -> Any:
        """The pretrained model, frozen, with the adapter `start` or a new one."""
        network = load_seq2seq(self.model, self.precision)
        if start:
            network = load_adapter(network, start, trainable=True)
        else:
            network = add_adapter(network, RANK, seed, decoder_only=self.in_decoder)
        if not any(weight.requires_grad for weight in network.get_encoder().parameters()):
            pack(network.get_encoder())
        return network


def fits(adapter: Path, setup: Setup) -> bool:
    """Whether the adapter was trained on this model, with its instruction in this place."""
    return base_name(adapter) == setup.name and is_decoder_only(adapter) == setup.in_decoder


def whole_sentences(tokenizer: Any, summary: str, tokens: int) -> str:
    """As many of the summary's first sentences as fit, on one line. A model should not learn to break off."""
    # T5 has no newline token: without stops of their own, a summary's lines would run together.
    sentences = split_sentences(one_line(summary))
    while len(sentences) > 1 and len(tokenizer(" ".join(sentences), verbose=False).input_ids) > tokens:
        sentences.pop()
    return " ".join(sentences)


def in_hindsight(rows: pd.DataFrame, tokenizer: Any, tokens: int) -> pd.DataFrame:
    """Cuts each `summary` to fit, and adds its `fre`. A row without a score is left out."""
    kept = rows["summary"].map(lambda summary: whole_sentences(tokenizer, summary, tokens))
    scored = rows.assign(summary=kept, fre=kept.map(fre_or_nan)).dropna(subset="fre")
    if scored.empty:
        raise ValueError("No reference summary has a readability score. The formulas need English text.")
    return scored


def training_examples(rows: pd.DataFrame, prompt: Prompt, setup: Setup) -> list[Example]:
    """Each reference, under the instruction that asks for its own reading ease."""
    tokenizer = load_tokenizer(setup.model)
    rows = in_hindsight(rows, tokenizer, setup.summary_tokens)
    requests = setup.encode(tokenizer, prompt, rows["article"], rows["fre"])
    outputs = tokenizer(rows["summary"].tolist(), truncation=True, max_length=setup.summary_tokens).input_ids
    return [request._replace(output=output) for request, output in zip(requests, outputs, strict=True)]


def finetune(
    rows: pd.DataFrame,
    prompt: Prompt,
    setup: Setup,
    recipe: Recipe,
    folder: Path,
    start: Path | None = None,
    keep: Sequence[int] = (),
) -> dict[str, Any]:
    """Trains an adapter on rows of `article` and `summary`. After each of `keep` steps, it saves a copy."""
    sources = by_source(training_examples(rows, prompt, setup))
    lengths = [len(group[0].source) + 2 * sum(len(one.output) for one in group) for group in sources]
    recipe = replace(recipe, batch_size=max(1, round(recipe.batch_size * len(sources) / len(rows))))
    network = fuse_adapter(setup.trainable(start, recipe.seed))
    learner = Learner(network, [trainable(network, recipe.rate)], folder)

    for batch in batches_to_do(learner, lengths, recipe):
        examples = [example for place in batch for example in sources[place]]
        loss = my_share(lambda part: -token_log_p(network, part)[0].sum(), examples, setup.precision)
        mean_loss = learner.update(loss / sum(len(example.output) for example in examples))
        step = len(learner.curve) + 1
        learner.curve.append({"step": step, "examples": len(examples), "loss": mean_loss})
        if step in keep:
            save_adapter(network, setup.name, folder / f"step-{step}")

    adapter = save_adapter(network, setup.name, folder / "adapter")
    copies = {step: folder / f"step-{step}" for step in keep if step <= len(learner.curve)}
    return {"model": adapter, "curve": pd.DataFrame(learner.curve), "copies": copies}
