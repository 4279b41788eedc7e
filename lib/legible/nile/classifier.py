"""The classifier behind the baseline and every NILE variant."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from legible.models.loading import clip, load_encoder, load_tokenizer
from legible.models.resume import in_chunks
from legible.models.training import Recipe, fit, restore_weights, save_weights
from legible.nile.processors import LABEL_NAMES, LABELS, Processor

VARIANTS = ("baseline", "nile_ph", "nile_ns")


@dataclass(frozen=True)
class Design:
    variant: str
    processor: Processor | None
    language: str
    tokens: int  # for each of premise, hypothesis and the two explanations
    trained_layers: int = 0  # the encoder's last ones; 0 is all

    def __post_init__(self) -> None:
        if self.variant not in VARIANTS or (self.processor is None) != (self.variant == "baseline"):
            raise ValueError("The variant is baseline, with no processor, or nile_ph or nile_ns, with one.")


class Classifier(torch.nn.Module):
    def __init__(self, model: Path, design: Design) -> None:
        super().__init__()
        self.design, self.tokenizer = design, load_tokenizer(model)
        self.encoder = load_encoder(model, design.trained_layers)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, 2, device=self.encoder.device)
        self.texts = ["premise", "hypothesis"] * (design.variant != "nile_ph")
        self.texts += ["t_e", "t_c"] * (design.variant != "baseline")

    def clipped(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Every text gets the same room, so that the second explanation is not the one to be lost."""
        rows = rows.assign(cut=False, length=0)
        for column in self.texts:
            rows[column], cut = clip(self.tokenizer, rows[column], self.design.tokens)
            rows["cut"] |= pd.Series(cut, rows.index)
            rows["length"] += rows[column].str.len()
        return rows

    def forward(self, rows: pd.DataFrame) -> torch.Tensor:
        premises, hypotheses = rows["premise"].tolist(), rows["hypothesis"].tolist()
        if self.design.processor is None:
            return self._read(premises, hypotheses)
        pairs = [f"{p} {self.tokenizer.sep_token} {h}" for p, h in zip(premises, hypotheses, strict=True)]

        def encode(texts: list[str]) -> torch.Tensor:
            return self._read(pairs, texts) if self.design.variant == "nile_ns" else self._read(texts)

        names = LABEL_NAMES[self.design.language]
        return self.design.processor(encode, rows["t_e"].tolist(), rows["t_c"].tolist(), names)

    def _read(self, *segments: list[str]) -> torch.Tensor:
        batch = self.tokenizer(*segments, padding=True, return_tensors="pt").to(self.encoder.device)
        mask = batch.attention_mask[..., None]
        return self.head((self.encoder(**batch)[0] * mask).sum(1) / mask.sum(1)).float()

    @torch.no_grad()
    def probabilities(self, rows: pd.DataFrame) -> pd.Series:
        """The probability of entailment, for clipped rows."""
        ordered = rows.sort_values("length", kind="stable")
        scores = [self(ordered.iloc[start : start + 32]) for start in range(0, len(ordered), 32)]
        return pd.Series(torch.cat(scores).softmax(1)[:, 0].tolist(), ordered.index).loc[rows.index]


def has_collapsed(entailment: pd.Series) -> bool:
    """Whether a classifier gives (almost) every row the same label."""
    return not 0.02 < (entailment > 0.5).mean() < 0.98


def train_classifier(
    rows: pd.DataFrame, model: Path, *, design: Design, recipe: Recipe, folder: Path
) -> dict[str, Any]:
    """Trains on the `train` rows. The `validation` rows only tell whether it has collapsed to one label."""
    torch.manual_seed(recipe.seed)
    classifier = Classifier(model, design)
    training, validation = (classifier.clipped(rows[rows["split"] == s]) for s in ("train", "validation"))
    watched = validation.sample(min(128, len(validation)), random_state=0)
    labels = torch.tensor(training["label"].map(LABELS.index).tolist(), device=classifier.encoder.device)

    def summed_loss(batch: list[int]) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(
            classifier(training.iloc[batch]), labels[batch], reduction="sum"
        )

    def healthy() -> bool:
        return not has_collapsed(classifier.probabilities(watched))

    # Length is ranked within each label: where length gives the label away, a batch would hold only one.
    lengths = training.groupby("label")["length"].rank(method="first", pct=True)
    curve = fit(classifier, summed_loss, lengths.tolist(), [1] * len(training), recipe, folder, healthy)
    outcome = {
        "collapsed": not healthy(),
        "training_rows": len(training),
        "training_rows_cut": training["cut"].sum(),
    }
    return {
        "model": save_weights(classifier, folder / "model"),
        "curve": curve,
        "outcome": pd.DataFrame([outcome]),
    }


def classify(
    rows: pd.DataFrame, trained: dict[str, Any], model: Path, *, design: Design, folder: Path
) -> pd.DataFrame:
    """Each row's prediction, beside what its accuracy is broken down by. It holds no text."""
    classifier = Classifier(model, design)
    restore_weights(classifier, trained["model"])

    def work(chunk: pd.DataFrame) -> pd.DataFrame:
        chunk = classifier.clipped(chunk)
        entailment = classifier.probabilities(chunk)
        predicted = (entailment > 0.5).map({True: LABELS[0], False: LABELS[1]})
        return chunk[["id", "label", "cut"]].assign(
            entailment=entailment.astype("float32"), predicted=predicted
        )

    return in_chunks(rows, work, folder, 256).assign(collapsed=trained["outcome"]["collapsed"].item())
