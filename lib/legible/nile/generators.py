"""NILE's explanation generators: an adapter on a model that reads a pair, and explains the label that it is cued."""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch
import transformers
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy

from legible.models.adapters import add_adapter, base_name, load_adapter, save_adapter
from legible.models.decoding import generate, greedy
from legible.models.device import choose_precision
from legible.models.encoder import BERT_LIKE
from legible.models.hub import ModelError, Pretrained
from legible.models.linear import fuse_adapter, pack
from legible.models.loading import clip, load_model, load_tokenizer, pad
from legible.models.packing import Example, token_log_p
from legible.models.resume import in_chunks
from legible.models.training import Recipe, fit
from legible.nile.mask_filling import fill_masks, mask_logits
from legible.nile.processors import EXPLANATION_OF, LABEL_NAMES, LABELS, PAIR

FIELD_NAMES = {"en": ("Premise", "Hypothesis", "Explanation"), "ko": ("전제", "가설", "설명")}
BANNED_REPEAT = 4  # tokens; greedy decoding loops without a ban, and a shorter one would misspell names
RANK, SEQ2SEQ_RANK = 16, 8  # at 16, an adapter of Flan-T5-large would be too big to ship
LOADERS = {
    "seq2seq": transformers.AutoModelForSeq2SeqLM,
    "masked": transformers.AutoModelForMaskedLM,
    "causal": transformers.AutoModelForCausalLM,
}


def generator_kind(model: Path) -> str:
    config = transformers.AutoConfig.from_pretrained(model, trust_remote_code=False)
    if config.model_type in ("t5", "mt5", "bart"):
        return "seq2seq"
    has_head = any(name.endswith(("ForMaskedLM", "ForPreTraining")) for name in config.architectures or ())
    if config.model_type in BERT_LIKE and has_head:
        return "masked"
    # transformers also loads ELECTRA as a causal model, which then sees the token that it must predict.
    family, is_decoder = type(config), getattr(config, "is_decoder", False)
    sees_ahead = family in transformers.MODEL_FOR_MASKED_LM_MAPPING and not is_decoder
    if family in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and not (sees_ahead or config.is_encoder_decoder):
        return "causal"
    raise ModelError(
        f"The {config.model_type} model in {model} cannot generate text. Name a causal model, like GPT-2. "
        "Explanations can also be written by T5, mT5 or BART, or by a BERT, RoBERTa or XLM-R that fills masks."
    )


def without_repeats(logits: torch.Tensor, written: list[list[int]]) -> torch.Tensor:
    """Each row's likeliest token, of those that would not repeat a run of its own tokens."""
    run = BANNED_REPEAT - 1
    for row, tokens in enumerate(written):
        tail = tokens[-run:]
        if banned := [tokens[end] for end in range(run, len(tokens)) if tokens[end - run : end] == tail]:
            logits[row, banned] = -torch.inf
    return logits.argmax(-1)


class Generator:
    """A pretrained model of any of the three kinds. `tokens` bounds premise, hypothesis and explanation each."""

    def __init__(self, model: Path, language: str, tokens: int, precision: str = "auto") -> None:
        self.language, self.tokens, self.kind = language, tokens, generator_kind(model)
        self.tokenizer = load_tokenizer(model)
        self.network = load_model(model, LOADERS[self.kind], getattr(torch, choose_precision(precision)))
        self.end = self.tokenizer.sep_token_id if self.kind == "masked" else self.tokenizer.eos_token_id
        self.vocabulary: list[int] = []  # what a masked model chooses from

    @classmethod
    def load(cls, adapter: Path, precision: str = "auto") -> "Generator":
        stored = json.loads((adapter / "generator.json").read_bytes())
        generator = cls(
            Pretrained.named(base_name(adapter)).folder, stored["language"], stored["tokens"], precision
        )
        with warnings.catch_warnings(action="ignore"):  # PEFT's advice on tied weights would ruin Flan-T5
            network = load_adapter(generator.network, adapter).merge_and_unload().requires_grad_(False)
        generator.vocabulary = stored["vocabulary"]
        generator.network = network
        if generator.kind != "causal":  # a masked model's output layer is read by its weights
            pack(network if generator.kind == "seq2seq" else network.base_model.encoder)
        return generator

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        spaced = [" " + text if self.kind == "causal" else text for text in texts]
        return self.tokenizer(spaced, add_special_tokens=False, verbose=False).input_ids

    def requests(self, rows: pd.DataFrame) -> list[Example]:
        """The label comes after the pair, so that one reading of the pair serves both labels."""
        first, second, cue = FIELD_NAMES[self.language]
        pairs = zip(*(clip(self.tokenizer, rows[text], self.tokens)[0] for text in PAIR), strict=True)
        prompts = [f"{first}: {premise} {second}: {hypothesis} {cue}:" for premise, hypothesis in pairs]
        sources = self.tokenizer(prompts, add_special_tokens=self.kind != "causal").input_ids
        cues = dict(zip(LABELS, self._ids(LABEL_NAMES[self.language]), strict=True))
        return [Example(tuple(ids), cues[label]) for ids, label in zip(sources, rows["label"], strict=True)]

    def examples(self, rows: pd.DataFrame) -> list[Example]:
        """Of the rows that have an explanation."""
        rows = rows[rows["explanation"] != ""]
        if rows.empty:
            raise ValueError(
                "A generator has no explanation to learn from. Raise nli_train_rows, or bring more."
            )
        outputs = [[*ids[: self.tokens - 1], self.end] for ids in self._ids(rows["explanation"].tolist())]
        if sum(ids[:-1].count(self.tokenizer.unk_token_id) for ids in outputs) > 0.2 * sum(map(len, outputs)):
            raise ModelError(
                f"The {self.language} generator has no tokens for these texts. Name another model."
            )
        return [one._replace(output=ids) for one, ids in zip(self.requests(rows), outputs, strict=True)]

    def summed_loss(self, examples: list[Example]) -> torch.Tensor:
        if self.kind == "seq2seq":
            return -token_log_p(self.network, examples)[0].sum()
        wanted = torch.tensor([token for one in examples for token in one.output], device=self.network.device)
        if self.kind == "masked":
            words = wanted.new_tensor(self.vocabulary)
            logits = mask_logits(self.network, examples, self.tokenizer.mask_token_id, words)
            return cross_entropy(
                logits, torch.searchsorted(words, wanted), reduction="sum", label_smoothing=0.1
            )
        ids, real = pad([[*one.source, *one.cue, *one.output[:-1]] for one in examples], self.end)
        scored, _ = pad(
            [[0] * (len(one.source) + len(one.cue) - 1) + [1] * len(one.output) for one in examples], 0
        )
        logits = self.network(input_ids=ids, attention_mask=real, use_cache=False).logits
        return cross_entropy(logits[scored.bool()], wanted, reduction="sum")

    def write(self, rows: pd.DataFrame, labels: Sequence[str] = LABELS) -> pd.DataFrame:
        """Each row's `id`, and its explanation for each of the labels, as `t_e` and `t_c`."""
        requests = self.requests(rows[list(PAIR)].merge(pd.DataFrame({"label": labels}), how="cross"))
        if self.kind == "causal":
            texts = self._continue([[*one.source, *one.cue] for one in requests])
        else:
            texts = self.tokenizer.batch_decode(self._decode(requests), skip_special_tokens=True)
        written = {EXPLANATION_OF[label]: texts[turn :: len(labels)] for turn, label in enumerate(labels)}
        return rows[["id"]].assign(**{name: [text.strip() for text in own] for name, own in written.items()})

    def _decode(self, requests: list[Example]) -> list[list[int]]:
        if self.kind == "masked":
            special = {"mask": self.tokenizer.mask_token_id, "end": self.end, "vocabulary": self.vocabulary}
            return fill_masks(self.network, requests, self.tokens, without_repeats, **special)
        return generate(self.network, requests, self.tokens, without_repeats)

    def _continue(self, prompts: list[list[int]]) -> list[str]:
        def ban(ids: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            # transformers' own ban would also stop the model from quoting its prompt.
            without_repeats(logits, ids[:, max(map(len, prompts)) :].tolist())
            return logits

        return greedy(self.network, self.tokenizer, prompts, self.tokens, logits_processor=[ban])


def train_generator(
    rows: pd.DataFrame,
    model: Pretrained,
    language: str,
    tokens: int,
    recipe: Recipe,
    folder: Path,
    start: Path | None = None,
) -> dict[str, Any]:
    """Trains a new adapter, or the adapter `start`, on the rows' explanations. Returns its `model` and `curve`."""
    generator = Generator(model.folder, language, tokens, recipe.precision)
    examples = generator.examples(rows)
    known = json.loads((start / "generator.json").read_bytes())["vocabulary"] if start else []
    if generator.kind == "masked":
        generator.vocabulary = sorted({*known, *(token for one in examples for token in one.output)})
    torch.manual_seed(recipe.seed)
    if start:
        tuned = load_adapter(generator.network, start, trainable=True)
    elif generator.kind == "seq2seq":
        tuned = add_adapter(generator.network, SEQ2SEQ_RANK, recipe.seed)
    else:
        tuned = get_peft_model(
            generator.network, LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules="all-linear")
        )
    fuse_adapter(tuned)
    counts = [len(one.output) for one in examples]
    lengths = [len(one.source) + 2 * len(one.output) for one in examples]
    curve = fit(
        tuned,
        lambda batch: generator.summed_loss([examples[row] for row in batch]),
        lengths,
        counts,
        recipe,
        folder,
    )
    adapter = save_adapter(tuned, model.name, folder / "adapter")
    settings = {"language": language, "tokens": tokens, "vocabulary": generator.vocabulary}
    (adapter / "generator.json").write_text(json.dumps(settings))
    return {"model": adapter, "curve": curve}


def write_explanations(
    rows: pd.DataFrame,
    adapter: Path,
    labels: Sequence[str] = LABELS,
    precision: str = "auto",
    folder: Path | None = None,
) -> pd.DataFrame:
    """`Generator.write` for many rows, in resumable chunks of like length."""
    generator = Generator.load(adapter, precision)
    by_length = (rows["premise"] + rows["hypothesis"]).str.len().argsort(kind="stable")
    return in_chunks(rows.iloc[by_length], lambda chunk: generator.write(chunk, labels), folder, 64)
