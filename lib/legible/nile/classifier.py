"""Training and running the classifier behind the baseline and every NILE variant."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from safetensors.torch import load_file, save_file

from legible.models.device import processes
from legible.models.resume import in_chunks, whole_file
from legible.models.token_states import Depth, States
from legible.models.training import Recipe, fit, restore_weights, trained_weights
from legible.nile.design import Design
from legible.nile.probes import shuffled
from legible.nile.processors import LABELS
from legible.nile.reader import Reader
from legible.nile.tuned import TunedEncoder

NEGATIVE_SAMPLES = 2
Classifier = Reader | TunedEncoder


def loss_with_negatives(
    scores: torch.Tensor, borrowed: list[torch.Tensor], labels: torch.Tensor
) -> torch.Tensor:
    """The right label must outscore the other label, and also itself when it has another pair's explanations."""
    rivals = [other.gather(1, labels[:, None]) for other in borrowed]
    return torch.nn.functional.cross_entropy(torch.cat([scores, *rivals], dim=1), labels, reduction="sum")


def build_classifier(
    model: Path, design: Design, examples: pd.DataFrame, stores: Sequence[Path]
) -> Classifier:
    if design.frozen:
        return Reader(States(model, Depth(design.layers, design.tokens), stores), design, examples)
    return TunedEncoder(model, design)


def clipped(classifier: Classifier, rows: pd.DataFrame) -> pd.DataFrame:
    """Every text gets the same room, so that the second explanation is not the one to be lost."""
    rows = rows.assign(cut=False, length=0)
    for column in classifier.design.texts:
        rows[column], cut = classifier.clipped(rows[column])
        rows["cut"] |= pd.Series(cut, rows.index)
        rows["length"] += rows[column].str.len()
    return rows


@torch.no_grad()
def probabilities(classifier: Classifier, rows: pd.DataFrame) -> pd.Series:
    """The probability of entailment, for clipped rows."""
    ordered = rows.sort_values("length", kind="stable")
    scores = [classifier.eval()(ordered.iloc[start : start + 32]) for start in range(0, len(ordered), 32)]
    return pd.Series(torch.cat(scores).softmax(1)[:, 0].tolist(), ordered.index).loc[rows.index]


def has_collapsed(entailment: pd.Series) -> bool:
    """Whether a classifier gives (almost) every row the same label."""
    return not 0.02 < (entailment > 0.5).mean() < 0.98


def _with_odds(rows: pd.DataFrame, odds: pd.DataFrame | None) -> pd.DataFrame:
    return rows if odds is None else rows.assign(log_odds=rows["id"].map(odds.set_index("id")["log_odds"]))


def train_classifier(
    rows: pd.DataFrame,
    model: Path,
    *,
    design: Design,
    recipe: Recipe,
    stores: Sequence[Path] = (),
    odds: pd.DataFrame | None = None,
    folder: Path,
) -> dict[str, Any]:
    """Trains on the `train` rows. The `validation` rows are scored, and tell whether it has collapsed.

    `stores` hold token states, which spare a reader its encoder. `odds` are the rows' `pair_odds`.
    """
    if design.frozen:  # in bfloat16 a cosine can pass 1, and a reader's weights then sum to 0
        recipe = replace(recipe, precision="float32")
    rows = _with_odds(rows, odds)
    training, validation = (rows[rows["split"] == split] for split in ("train", "validation"))
    torch.manual_seed(recipe.seed)
    classifier = build_classifier(
        model, design, training.sample(min(512, len(training)), random_state=0), stores
    )
    training, validation = clipped(classifier, training), clipped(classifier, validation)
    watched = validation.sample(min(128, len(validation)), random_state=0)
    labels = torch.tensor(training["label"].map(LABELS.index).tolist(), device=processes().device)
    borrowed = [shuffled(training, seed) for seed in range(NEGATIVE_SAMPLES * (design.variant == "nile"))]

    def summed_loss(batch: list[int]) -> torch.Tensor:
        own, *others = (classifier(version.iloc[batch]) for version in (training, *borrowed))
        return loss_with_negatives(own, others, labels[batch])

    def healthy() -> bool:
        return not has_collapsed(probabilities(classifier, watched))

    # Length is ranked within each label: where length gives the label away, a batch would hold only one.
    lengths = training.groupby("label")["length"].rank(method="first", pct=True)
    curve = fit(classifier, summed_loss, lengths.tolist(), [1] * len(training), recipe, folder, healthy)
    entailment = probabilities(classifier, validation)
    outcome = {
        "collapsed": has_collapsed(entailment) or not healthy(),
        "validation_accuracy": 100 * ((entailment > 0.5) == (validation["label"] == LABELS[0])).mean(),
    }
    with whole_file(folder / "weights.safetensors") as partial:
        save_file(classifier.state_dict() if design.frozen else trained_weights(classifier), partial)
    return {"model": folder / "weights.safetensors", "curve": curve, "outcome": pd.DataFrame([outcome])}


def classify(
    rows: pd.DataFrame,
    trained: dict[str, Any],
    model: Path,
    *,
    design: Design,
    stores: Sequence[Path] = (),
    odds: pd.DataFrame | None = None,
    folder: Path,
) -> pd.DataFrame:
    """Each row's prediction, and the classifier's outcome on validation rows. It holds no text."""
    rows = _with_odds(rows, odds)
    classifier, weights = build_classifier(model, design, rows.head(1), stores), load_file(trained["model"])
    classifier.load_state_dict(weights) if design.frozen else restore_weights(classifier, weights)

    def work(chunk: pd.DataFrame) -> pd.DataFrame:
        chunk = clipped(classifier, chunk)
        entailment = probabilities(classifier, chunk)
        predicted = (entailment > 0.5).map({True: LABELS[0], False: LABELS[1]})
        return chunk[["id", "label", "cut"]].assign(
            entailment=entailment.astype("float32"), predicted=predicted
        )

    return in_chunks(rows, work, folder, 256).assign(**trained["outcome"].iloc[0].to_dict())
