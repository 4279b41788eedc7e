"""How notebooks 06 and 07 get their rows, explanations and classifiers, so that every cell is treated alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from legible.data.corpora import load_korean, load_nli
from legible.data.selection import take
from legible.data.sources import SAMPLE
from legible.models.adapters import base_name
from legible.models.hub import Pretrained
from legible.nile.api import assemble
from legible.nile.classifier import READS, Design, fits, predict, train_classifier
from legible.nile.crossfit import out_of_fold, with_folds
from legible.nile.generators import train_generator, write_explanations
from legible.nile.processors import EXPLANATION_OF, LABELS, PAIR, Processor, append
from legible.study.profile import StudyError
from legible.study.run import Run

LANGUAGES = {"en": "English", "ko": "Korean"}
Generators = dict[tuple[int, Sequence[str]], Path]  # by the fold and the labels that each explains


def sample(language: str) -> pd.DataFrame:
    english = load_nli("sample", SAMPLE)
    return english if language == "en" else load_korean("sample", SAMPLE, english)


def inference_rows(run: Run, language: str) -> pd.DataFrame:
    """The profile's training, validation and scored rows, each with its `fold`."""
    p = run.settings
    corpus = run.nli(language)
    run.relies_on("legible.nile.crossfit")
    held_out = [take(corpus, split, p.nli_eval_rows) for split in dict.fromkeys(["validation", p.nli_split])]
    return with_folds(take(corpus, "train", p.nli_train_rows, p.seed), *held_out, explained=p.explained_folds)


def scored(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["split"] == run.settings.nli_split]


def traits(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """What accuracy is resampled and broken down by, for each scored row, without its text.

    A premise is unseen if its English original is: one premise is often translated in two ways. For test rows,
    validation counts as seen too, since it was cut from the publisher's training set.
    """
    english, rows = run.nli("en").set_index("id"), scored(run, rows)
    seen = english["premise"][~english["split"].isin(["test", run.settings.nli_split])]
    return rows[["id", "type"]].assign(
        group=pd.factorize(rows["group"])[0],
        unseen_premise=~rows["id"].map(english["premise"]).isin(seen),
        literal_differs=rows.get("hypothesis_literal", rows["hypothesis"]) != rows["hypothesis"],
    )


def _shipped(run: Run, language: str, kind: str, suits: Callable[[Path], bool]) -> Path | None:
    stored = sorted((run.path("nile_adapters") / language).glob(f"*/{kind}.json"))
    return next((file.parent for file in stored if suits(file.parent)), None)


def _continues(run: Run) -> bool:
    """Whether training starts from the shipped adapters. They have seen FLUTE, so training on FLUTE never does."""
    return run.settings.adapters == "shipped" and run.settings.nli != "flute"


def _shipped_generator(run: Run, language: str, model: Pretrained) -> Path | None:
    return _shipped(run, language, "generator", lambda adapter: base_name(adapter) == model.name)


def train_generators(run: Run, rows: pd.DataFrame, language: str) -> Generators:
    p, name = run.settings, f"{LANGUAGES[language].lower()}_generator"
    recipe = run.recipe(getattr(p, f"{name}_epochs"), p.generator_batch, getattr(p, f"{name}_rate"), p.seed)
    model, generators = run.model(name), Generators()
    start = _shipped_generator(run, language, model) if _continues(run) else None
    for fold in range(p.explained_folds):
        for labels in [(label,) for label in LABELS] if p.generator_per_label else [LABELS]:
            examples = out_of_fold(rows, fold, labels)
            adapter = run.cached(
                train_generator, examples, model, language, p.nli_tokens, recipe, start=start
            )
            generators[fold, labels] = adapter["model"]
    return generators


def generators_for(run: Run, rows: pd.DataFrame, language: str) -> Generators:
    """Newly trained ones or, if the profile asks for it, the shipped one as it is."""
    p = run.settings
    if p.nile_generators == "train":
        return train_generators(run, rows, language)
    shipped = _shipped_generator(run, language, run.model(f"{LANGUAGES[language].lower()}_generator"))
    if not shipped or (p.nli, p.nli_train_rows, p.explained_folds) != ("flute", 0, 1):
        raise StudyError(
            "The shipped generators fit only the default models, and only the first of two folds of all of FLUTE. "
            "With other settings, use: -p nile_generators train"
        )
    return {(0, LABELS): shipped}


def with_explanations(run: Run, rows: pd.DataFrame, generators: Generators) -> pd.DataFrame:
    """Adds `t_e` and `t_c`, from each row's own fold's generators. A fold that has none is left without."""
    rows = rows.assign(t_e=None, t_c=None)
    for (fold, labels), generator in generators.items():
        columns = [EXPLANATION_OF[label] for label in labels]
        for _, part in rows[rows["fold"] == fold].groupby("split"):
            written = run.cached(write_explanations, part[["id", *PAIR]], generator, labels, run.precision())
            rows.loc[part.index, columns] = written.set_index("id").loc[part["id"], columns].to_numpy()
    return rows


def design(run: Run, language: str, variant: str = "baseline", processor: Processor | None = None) -> Design:
    p, encoder = run.settings, run.model(f"{LANGUAGES[language].lower()}_encoder")
    return Design(encoder, language, variant, processor, p.trained_layers, p.nli_tokens)


def korean_encoders(run: Run) -> dict[str, Pretrained]:
    """The encoders that notebook 07 compares, by their short names. The first is `korean_encoder`."""
    main, named = run.model("korean_encoder"), run.settings.translation_encoders
    encoders = dict(
        zip(named, map(Pretrained, named.values(), run.path("translation_encoders")), strict=True)
    )
    return {next((name for name in encoders if encoders[name] == main), "korean_encoder"): main} | encoders


def train(
    run: Run,
    design: Design,
    rows: pd.DataFrame,
    seed: int,
    epochs: int = 0,
    rate: float = 0,
    afresh: bool = False,
) -> Path:
    """A classifier's adapter. It first learns as a baseline from any fold that has no explanations."""
    p, rows = run.settings, rows[rows["split"] == "train"]
    steps, explained = [], rows["fold"] < p.explained_folds
    if not explained.all():
        steps.append((replace(design, variant="baseline", processor=None), rows[~explained]))
    adapter = None
    if _continues(run) and not afresh:
        adapter = _shipped(run, design.language, "classifier", lambda shipped: fits(shipped, design))
    for step, examples in [*steps, (design, rows[explained])]:
        if step.variant == "nile_ph":
            recipe = run.recipe(p.post_hoc_epochs, p.nli_batch, p.post_hoc_rate, seed)
        else:
            recipe = run.recipe(epochs or p.classifier_epochs, p.nli_batch, rate or p.classifier_rate, seed)
        examples = examples[[*READS[step.variant], "label", "group"]].reset_index(drop=True)
        adapter = run.cached(train_classifier, examples, step, recipe, start=adapter)["model"]
    assert adapter
    return adapter


def test(run: Run, design: Design, adapter: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """The predictions for all but the training rows, with each row's `split` and `label`."""
    rows = rows[rows["split"] != "train"].reset_index(drop=True)
    predictions = run.cached(predict, rows[["id", *READS[design.variant]]], design, adapter, run.precision())
    return predictions.assign(split=rows["split"], label=rows["label"])


def outcome(run: Run, predictions: pd.DataFrame) -> pd.DataFrame:
    """The scored rows, and what the validation rows say of the classifier: one label for nearly all is a collapse."""
    validation = predictions[predictions["split"] == "validation"]
    return scored(run, predictions).assign(
        collapsed=not 0.02 < (validation["predicted"] == LABELS[0]).mean() < 0.98,
        validation_accuracy=100 * (validation["predicted"] == validation["label"]).mean(),
    )


def evaluate(
    run: Run,
    design: Design,
    rows: pd.DataFrame,
    every_seed: bool = False,
    tested: pd.DataFrame | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Trains on `rows`, and gives each seed's predictions for their scored ones, or for those of `tested`."""
    seeds, tested = run.settings.nli_seeds[: None if every_seed else 1], rows if tested is None else tested
    adapters = {seed: train(run, design, rows, seed, **options) for seed in seeds}
    outcomes = [outcome(run, test(run, design, adapters[seed], tested)).assign(seed=seed) for seed in seeds]
    processor = design.processor.__name__ if design.processor else "none"
    return pd.concat(outcomes).assign(language=design.language, variant=design.variant, processor=processor)


def majority(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """The predictions of a baseline that knows only which label is commoner in training."""
    commoner = rows.query("split == 'train'")["label"].mode()[0]
    found = outcome(run, rows[["id", "split", "label"]].assign(predicted=commoner, cut=False))
    return found.assign(collapsed=False, seed=run.settings.nli_seeds[0], variant="baseline", processor="none")


def save_system(
    run: Run, language: str, rows: pd.DataFrame, generators: Generators, pair: Path, weight: float
) -> Path:
    """Saves `models/nile_<language>`: what `legible.explain` needs, and the three main classifiers."""
    cells = {"baseline": None, "nile_ph": append, "nile_ns": append}
    seed = run.settings.nli_seeds[0]
    main = {name: train(run, design(run, language, name, cells[name]), rows, seed) for name in cells}
    first_fold = {labels: adapter for (fold, labels), adapter in generators.items() if fold == 0}
    system = run.cached(assemble, first_fold, main | {"pair": pair}, weight)
    run.save_model(f"nile_{language}", system)
    return system
