"""The steps that notebooks 06 and 07 share, so that both train on the same rows with the same budget."""

import pandas as pd

from legible.data.selection import take
from legible.nile import crossfit, rows
from legible.nile.classifier import Design, classify, train_classifier
from legible.nile.generators import explain, train_generator
from legible.nile.processors import LABELS, Processor
from legible.study import corpora
from legible.study.recipes import recipe
from legible.study.run import Run
from legible.study.stages import Lazy, Stage

SAMPLE_ROWS = 4


class Language:
    """One language's rows and models."""

    def __init__(self, run: Run, code: str) -> None:
        self.run, self.code, self.name = run, code, {"en": "english", "ko": "korean"}[code]
        p, corpus = run.settings, corpora.english(run) if code == "en" else corpora.korean(run)
        training = run.stage("choosing rows", take, corpus, "train", p.nli_train_rows, p.seed)
        validation, self.scored = (
            run.stage("choosing rows", take, corpus, split, p.nli_eval_rows)
            for split in ("validation", p.nli_split)
        )
        self.learning = run.stage("dealing folds", crossfit.deal, training, validation)
        self.traits = run.scores(
            f"rows_{code}", run.stage("describing rows", rows.traits, self.scored, corpus)
        )

    def generators(self) -> dict[tuple[str, int], Stage]:
        """A generator for each label and fold."""
        run, p = self.run, self.run.settings
        epochs, rate = (getattr(p, f"{self.name}_generator_{name}") for name in ("epochs", "rate"))
        return {
            (label, fold): run.stage(
                f"{self.name} {label} generator, fold {fold}",
                train_generator,
                run.stage("choosing rows", crossfit.lessons, self.learning, label, fold),
                run.input(f"{self.name}_generator"),
                language=self.code,
                recipe=recipe(run, epochs, p.nli_batch, rate, p.seed),
                tokens=p.nli_tokens,
                layers=p.generator_layers,
            )
            for label in LABELS
            for fold in crossfit.FOLDS
        }

    def explained(self, generators: dict[tuple[str, int], Stage], pairs: Lazy) -> Stage:
        """Rows that have a `fold`, each with an explanation for either label."""
        run = self.run
        written: dict[str, list[Stage]] = {label: [] for label in LABELS}
        for (label, fold), generator in generators.items():
            written[label].append(
                run.stage(
                    f"{self.name} {label} explanations, fold {fold}",
                    explain,
                    run.stage("choosing rows", crossfit.in_fold, pairs, fold),
                    generator["model"],
                    run.input(f"{self.name}_generator"),
                    language=self.code,
                    tokens=run.settings.nli_tokens,
                )
            )
        return run.stage("joining explanations", crossfit.with_explanations, pairs, written)

    def explained_splits(self, generators: dict[tuple[str, int], Stage]) -> tuple[Stage, Stage]:
        """The rows to learn from and the rows to score, explained."""
        learning = self.explained(generators, self.learning)
        if self.run.settings.nli_split == "validation":
            return learning, self.run.stage("choosing rows", rows.among, learning, self.scored)
        return learning, self.explained(
            generators, self.run.stage("dealing folds", crossfit.deal, self.scored)
        )

    def sample(self) -> Stage:
        """A few held-out rows of the project's own sample."""
        chosen = self.run.stage(
            "choosing rows", take, corpora.sample_nli(self.run, self.code), "test", SAMPLE_ROWS
        )
        return self.run.stage("dealing folds", crossfit.deal, chosen)

    def predictions(
        self,
        name: str,
        learning: Lazy,
        scored: Lazy,
        variant: str = "baseline",
        processor: Processor | None = None,
    ) -> pd.DataFrame:
        """Trains a classifier on `learning` for each seed, and stores its predictions for `scored` as `name`."""
        run, p = self.run, self.run.settings
        design = Design(variant, processor, self.code, p.nli_tokens, p.trained_layers)
        encoder, seeds = run.input(f"{self.name}_encoder"), []
        for seed in p.nli_seeds:
            budget = recipe(run, p.classifier_epochs, p.nli_batch, p.classifier_rate, seed)
            trained = run.stage(
                f"{name}: training", train_classifier, learning, encoder, design=design, recipe=budget
            )
            predicted = run.stage(f"{name}: predicting", classify, scored, trained, encoder, design=design)
            seeds.append(run.scores(f"{name}_seed{seed}", predicted).assign(seed=seed))
        return pd.concat(seeds).merge(self.traits, on="id").assign(variant=variant)
