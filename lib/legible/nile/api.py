"""`legible.explain`, and the system behind it: the pair's classifier, joined with one that reads the explanations."""

import json
import re
import shutil
import unicodedata
import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from legible.nile.classifier import Classifier
from legible.nile.generators import Generator
from legible.nile.processors import EXPLANATION_OF, LABELS, append

SHIPPED = Path(__file__).with_name("adapters")


class Explanation(NamedTuple):
    label: str
    probability: float  # of that label
    explanation: str
    alternative: str  # the other label's explanation


def joined(from_pair: pd.Series, from_explanations: pd.Series, weight: float) -> pd.Series:
    """The probability of entailment, when the explanations' log odds are added to the pair's with this weight."""
    pair, explanations = (logit(side.clip(1e-6, 1 - 1e-6)) for side in (from_pair, from_explanations))
    return expit(pair + weight * explanations)


def decided(predictions: pd.DataFrame, entailment: pd.Series) -> pd.DataFrame:
    return predictions.assign(entailment=entailment, predicted=np.where(entailment >= 0.5, *LABELS))


def best_weight(from_pair: pd.Series, from_explanations: pd.Series, labels: pd.Series) -> float:
    """The weight from 0 to 1 that makes these labels likeliest."""

    def log_likelihood(weight: float) -> float:
        entailment = joined(from_pair, from_explanations, weight)
        return np.log(entailment.where(labels == LABELS[0], 1 - entailment)).sum()

    return max((tenths / 10 for tenths in range(11)), key=log_likelihood)


def assemble(
    generators: dict[Sequence[str], Path], classifiers: dict[str, Path], weight: float, folder: Path
) -> Path:
    """One folder with all of a language's adapters. `explain` uses the classifiers `pair` and `nile_ph`."""
    named = {"_".join(["generator", *labels]): adapter for labels, adapter in generators.items()}
    for name, adapter in (named | classifiers).items():
        shutil.copytree(adapter, folder / "system" / name, dirs_exist_ok=True)
    (folder / "system/weight.json").write_text(json.dumps(weight))
    return folder / "system"


class Explainer:
    def __init__(self, folder: Path, precision: str = "auto") -> None:
        if not (folder / "weight.json").is_file():
            raise ValueError(f"{folder} is not a run's models/nile_en or models/nile_ko.")
        self.weight = json.loads((folder / "weight.json").read_bytes())
        self.generators = {
            tuple(path.name.split("_")[1:]): Generator.load(path, precision)
            for path in folder.glob("generator_*")
        }
        self.pair = Classifier.load(folder / "pair", None, precision)
        # With no vote, its encoder need not be downloaded.
        self.post_hoc = Classifier.load(folder / "nile_ph", append, precision) if self.weight else None

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds `t_e`, `t_c`, the probability of `entailment` and `cut` to rows of `id`, `premise` and `hypothesis`."""
        for labels, generator in self.generators.items():
            rows = rows.merge(generator.write(rows, labels), on="id")
        rows = rows.assign(**self.pair.predict(rows)[["entailment", "cut"]].to_dict("series"))
        self.pair.frozen.forget()
        if self.post_hoc:
            vote = self.post_hoc.predict(rows)["entailment"]
            rows["entailment"] = joined(rows["entailment"], vote, self.weight)
            self.post_hoc.frozen.forget()
        return rows


@lru_cache(maxsize=2)
def _explainer(folder: Path, saved_at: int) -> Explainer:
    return Explainer(folder)


def explain(premise: str, hypothesis: str, model: str | Path | None = None) -> Explanation:
    """Whether the premise entails or contradicts the hypothesis, and why. Both are in English, or both in Korean.

    `model` is a run's `models/nile_en` or `models/nile_ko`. By default it is the published one for the language.
    """
    if not all(isinstance(text, str) and text.strip() for text in (premise, hypothesis)):
        raise ValueError("Give a premise and a hypothesis, each as a text that is not empty.")
    premise, hypothesis = (
        " ".join(unicodedata.normalize("NFC", text).split()) for text in (premise, hypothesis)
    )
    language = _language(premise)
    if language != _language(hypothesis):
        raise ValueError("The premise and the hypothesis must be in the same language, English or Korean.")
    folder = Path(model).expanduser().resolve() if model else SHIPPED / language
    explainer = _explainer(folder, max((file.stat().st_ctime_ns for file in folder.glob("*/*")), default=0))
    design = explainer.pair.design
    if design.language != language:
        raise ValueError(
            f"The model in {model} is for {design.language!r}, and this pair is in {language!r}."
        )
    row = explainer(pd.DataFrame({"id": [0], "premise": premise, "hypothesis": hypothesis})).iloc[0]
    if row["cut"]:
        warnings.warn(f"Only the first {design.tokens} tokens of each text were read.", stacklevel=2)
    label, other = LABELS if row["entailment"] >= 0.5 else LABELS[::-1]
    probability = float(max(row["entailment"], 1 - row["entailment"]))
    return Explanation(label, probability, row[EXPLANATION_OF[label]], row[EXPLANATION_OF[other]])


def _language(text: str) -> str:
    """By most of its words, so that a name in the other script does no harm."""
    words = re.findall(r"[^\W\d_]+", text)
    korean = sum(bool(re.search("[가-힣]", word)) for word in words)
    english = sum(word.isascii() for word in words)
    if korean + english <= len(words) / 2:
        raise ValueError(f"Explanations are written for English and Korean, and {text[:40]!r} is in neither.")
    return "ko" if korean >= english else "en"
