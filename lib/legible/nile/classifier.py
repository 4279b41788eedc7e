"""NILE's classifiers: a pretrained encoder, fine-tuned through an adapter on its last layers."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSequenceClassification

from legible.models.adapters import base_name, load_adapter, save_adapter
from legible.models.device import autocast, choose_precision
from legible.models.encoder import as_bias, distance_embeddings, is_supported, run_layer
from legible.models.hub import ModelError, Pretrained
from legible.models.linear import fuse_adapter, pack, view
from legible.models.loading import clip, load_model, load_tokenizer, pad
from legible.models.training import Recipe, fit
from legible.nile.controls import shuffled
from legible.nile.processors import EXPLANATION_OF, LABEL_NAMES, LABELS, PAIR, Processor

Tokens = tuple[tuple[int, ...], tuple[int, ...]]  # a sequence's ids, and their token types
EXPLANATIONS = tuple(EXPLANATION_OF.values())
READS = {
    "baseline": PAIR,
    "nile_ph": EXPLANATIONS,
    "nile_ns": PAIR + EXPLANATIONS,
    "nile": PAIR + EXPLANATIONS,
}
RANK, ALPHA = 4, 16
NEGATIVE_SAMPLES = 1
KEPT_BYTES = 4 << 30


@dataclass(frozen=True)
class Design:
    """Which classifier is meant: its encoder, what it reads, and how."""

    encoder: Pretrained
    language: str
    variant: str = "baseline"
    processor: Processor | None = None
    layers: int = 0  # the last ones, which are trained; 0 is all
    tokens: int = 80  # for each of premise, hypothesis and the two explanations

    def __post_init__(self) -> None:
        if self.variant not in READS or (self.processor is None) != (self.variant == "baseline"):
            raise ValueError(
                f"The variant is one of {', '.join(READS)}. All but the baseline take a processor."
            )


def check_encoder(model: Path) -> None:
    config = AutoConfig.from_pretrained(model, trust_remote_code=False)
    if not is_supported(config):
        raise ModelError(
            f"The {config.model_type} model in {model} is not an encoder that a classifier can use. "
            "Name a BERT, RoBERTa, XLM-R, ELECTRA or DeBERTa-v3 one."
        )


def _label_outputs(model: Path) -> list[int]:
    """A model's outputs for our two labels, if it was trained on entailment."""
    known = {name.lower(): place for place, name in AutoConfig.from_pretrained(model).id2label.items()}
    return [known[label] for label in LABELS] if set(LABELS) <= set(known) else []


def _load(model: Path, precision: str) -> Any:
    check_encoder(model)
    torch.manual_seed(0)  # for any weights that the checkpoint lacks
    new_head = {} if _label_outputs(model) else {"num_labels": 2, "ignore_mismatched_sizes": True}
    return load_model(model, AutoModelForSequenceClassification, getattr(torch, precision), **new_head)


class FrozenLayers:
    """An encoder below its trained layers. What it gives for a sequence is kept for later epochs and seeds."""

    def __init__(self, encoder: Path, layers: int, precision: str) -> None:
        self.tokenizer = load_tokenizer(encoder)
        self.network = _load(encoder, precision).requires_grad_(False)
        self.base = self.network.base_model
        self.layers = pack(self.base.encoder.layer[:-layers])
        self.forget()

    def forget(self) -> None:
        self.kept: dict[Tokens, torch.Tensor] = {}
        self.bytes = 0

    @torch.no_grad()
    def __call__(self, sequences: Sequence[Tokens]) -> list[torch.Tensor]:
        found = {one: self.kept[one] for one in sequences if one in self.kept}
        missing = sorted(set(sequences) - set(found), key=lambda one: (len(one[0]), one))
        for length, group in groupby(missing, lambda one: len(one[0])):  # so nothing is padding
            alike, size = list(group), max(1, (1024 if self.base.device.type == "cpu" else 16384) // length)
            for batch in (alike[start : start + size] for start in range(0, len(alike), size)):
                found |= zip(batch, self._run(batch), strict=True)
        for one in missing:
            self.kept[one], self.bytes = found[one], self.bytes + found[one].nbytes
        while self.bytes > KEPT_BYTES:
            self.bytes -= self.kept.pop(next(iter(self.kept))).nbytes
        return [found[one] for one in sequences]

    def _run(self, batch: list[Tokens]) -> torch.Tensor:
        ids, types = torch.tensor(batch, device=self.base.device).unbind(1)
        states = self.base.embeddings(input_ids=ids, token_type_ids=types)
        distances = distance_embeddings(self.base.encoder, ids.shape[1])
        for layer in self.layers:
            states = run_layer(layer, states, distances=distances)
        return states


@lru_cache(maxsize=1)
def _frozen_layers(encoder: Path, layers: int, precision: str, saved_at: int) -> FrozenLayers:
    return FrozenLayers(encoder, layers, precision)


class Classifier:
    """With no `adapter`, a new one that is ready to train."""

    def __init__(
        self, design: Design, adapter: Path | None = None, precision: str = "auto", seed: int = 0
    ) -> None:
        self.design, self.precision = design, choose_precision(precision)
        saved_at = max(file.stat().st_mtime_ns for file in design.encoder.folder.iterdir())
        self.frozen = _frozen_layers(design.encoder.folder, design.layers, self.precision, saved_at)
        self.tokenizer = self.frozen.tokenizer
        torch.manual_seed(seed)
        self.network = view(self.frozen.network)
        self.outputs = _label_outputs(design.encoder.folder) or [0, 1]
        first, depth = len(self.frozen.layers), self.network.config.num_hidden_layers
        if adapter:
            self.tuned = load_adapter(self.network, adapter, trainable=True)
        else:
            layers = "|".join(map(str, range(first, depth)))
            matrices = rf".*\.layer\.({layers})\..*(query|key|value|dense)(_proj)?"
            # A new head's pooler is random, so it has to be trained and stored whole.
            whole = None if _label_outputs(design.encoder.folder) else ["pooler"]
            lora = LoraConfig(
                r=RANK, lora_alpha=ALPHA, target_modules=matrices, modules_to_save=whole, task_type="SEQ_CLS"
            )
            self.tuned = get_peft_model(self.network, lora)
            for weight in self.network.classifier.parameters() if whole else ():
                if weight.requires_grad and weight.dim() == 2:  # each seed draws a head of its own
                    torch.nn.init.normal_(weight, std=self.network.config.initializer_range)
        for weight in fuse_adapter(self.tuned.eval()).parameters():  # PEFT leaves the head in bfloat16
            weight.data = weight.data.float() if weight.requires_grad else weight.data

    @classmethod
    def load(cls, adapter: Path, processor: Processor | None, precision: str = "auto") -> "Classifier":
        stored = json.loads((adapter / "classifier.json").read_bytes())
        return cls(
            Design(Pretrained.named(base_name(adapter)), processor=processor, **stored), adapter, precision
        )

    def _sequences(self, rows: pd.DataFrame, texts: list[str] | None) -> list[Tokens]:
        if self.design.variant == "nile_ph":
            encoded = self.tokenizer(texts)
        else:
            second = (
                rows["hypothesis"] if texts is None else rows["hypothesis"] + self.tokenizer.sep_token + texts
            )
            encoded = self.tokenizer(rows["premise"].tolist(), second.tolist())
        types = encoded.get("token_type_ids") or [[0] * len(ids) for ids in encoded.input_ids]
        return list(zip(map(tuple, encoded.input_ids), map(tuple, types), strict=True))

    def _encode(self, rows: pd.DataFrame, texts: list[str] | None = None) -> torch.Tensor:
        """NILE's F: two numbers for each text."""
        sequences, base = self._sequences(rows, texts), self.network.base_model
        with autocast("float32"):
            states = pad_sequence(self.frozen(sequences), batch_first=True)
        bias = as_bias(pad([ids for ids, _ in sequences], 0)[1].bool()[:, None], states.dtype)
        distances = distance_embeddings(base.encoder, states.shape[1])
        *layers, last = base.encoder.layer[len(self.frozen.layers) :]
        for layer in layers:
            states = run_layer(layer, states, bias, distances)
        states = run_layer(
            last, states, bias, distances, asked=slice(1)
        )  # only the first token is classified
        pooler = getattr(self.network, "pooler", None) or getattr(base, "pooler", None)
        return self.network.classifier(pooler(states) if pooler else states)[:, self.outputs].float()

    def _process(self, encode: Any, rows: pd.DataFrame) -> torch.Tensor:
        if self.design.processor is None:
            return encode(rows, None)
        t_e, t_c = rows["t_e"].tolist(), rows["t_c"].tolist()
        return self.design.processor(partial(encode, rows), t_e, t_c, LABEL_NAMES[self.design.language])

    def scores(self, rows: pd.DataFrame) -> torch.Tensor:
        """The logits of entailment and contradiction, for rows that `read` has returned."""
        return self._process(self._encode, rows)

    def read(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, each text cut to fit, with `cut` and `length`. The frozen layers run here, in full batches."""
        clipped = {
            name: clip(self.tokenizer, rows[name], self.design.tokens) for name in READS[self.design.variant]
        }
        rows = rows.assign(**{name: texts for name, (texts, _) in clipped.items()})
        lengths = []

        def prepare(rows: pd.DataFrame, texts: list[str] | None) -> torch.Tensor:
            sequences = self._sequences(rows, texts)
            lengths.append([len(ids) for ids, _ in sequences])
            self.frozen(sequences[:20_000])  # more would not be kept
            return torch.zeros(len(rows), 2, device=self.network.device)

        self._process(prepare, rows)
        return rows.assign(cut=np.any([cut for _, cut in clipped.values()], 0), length=np.sum(lengths, 0))

    @torch.no_grad()
    def predict(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Each row's `id`, its probability of `entailment`, the `predicted` label, and whether it was `cut`."""
        rows = self.read(rows)
        order, entailment = rows["length"].to_numpy().argsort(kind="stable"), np.zeros(len(rows))
        for batch in np.split(order, range(16, len(order), 16)):
            with autocast(self.precision):
                entailment[batch] = self.scores(rows.iloc[batch]).softmax(-1)[:, 0].cpu().numpy()
        predicted = np.where(entailment >= 0.5, *LABELS)
        return rows[["id", "cut"]].assign(entailment=entailment, predicted=predicted)


def loss_with_negatives(
    scores: torch.Tensor, borrowed: list[torch.Tensor], labels: torch.Tensor
) -> torch.Tensor:
    """The right label must outscore the other label, and also itself when it has another pair's explanations."""
    rivals = [other.gather(1, labels[:, None]) for other in borrowed]
    return cross_entropy(torch.cat([scores, *rivals], dim=1), labels, reduction="sum")


def train_classifier(
    rows: pd.DataFrame, design: Design, recipe: Recipe, folder: Path, start: Path | None = None
) -> dict[str, Any]:
    """Trains a new adapter, or the adapter `start`. Returns its `model` and `curve`."""
    classifier = Classifier(design, start, recipe.precision, recipe.seed)
    rows = classifier.read(rows)
    labels = torch.tensor(rows["label"].map(LABELS.index).tolist(), device=classifier.network.device)
    borrowed = [shuffled(rows, seed) for seed in range(NEGATIVE_SAMPLES) if design.variant == "nile"]

    def summed_loss(batch: list[int]) -> torch.Tensor:
        own, *others = (classifier.scores(version.iloc[batch]) for version in (rows, *borrowed))
        return loss_with_negatives(own, others, labels[batch])

    # Length is ranked within each label: where length gives the label away, a batch would hold only one.
    lengths = rows.groupby("label")["length"].rank(method="first", pct=True).tolist()
    curve = fit(classifier.tuned, summed_loss, lengths, [1] * len(rows), recipe, folder)
    adapter = save_adapter(classifier.tuned, design.encoder.name, folder / "adapter")
    stored = {name: getattr(design, name) for name in ("language", "variant", "layers", "tokens")}
    (adapter / "classifier.json").write_text(json.dumps(stored))
    return {"model": adapter, "curve": curve}


def predict(rows: pd.DataFrame, design: Design, adapter: Path, precision: str = "auto") -> pd.DataFrame:
    return Classifier(design, adapter, precision).predict(rows)


def fits(adapter: Path, design: Design) -> bool:
    """Whether the adapter was trained on these layers of this encoder, and to read the same texts."""
    stored = json.loads((adapter / "classifier.json").read_bytes())
    theirs = base_name(adapter), stored["layers"], READS[stored["variant"]]
    return theirs == (design.encoder.name, design.layers, READS[design.variant])
