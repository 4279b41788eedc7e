"""`ours`: choose an article's key sentences, rewrite each on its own, check the rewrites, and compose."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from huggingface_hub import try_to_load_from_cache

from legible.models import adapters
from legible.models.hub import ModelError, fetch_model
from legible.models.resume import in_timed_chunks
from legible.models.training import Recipe
from legible.summaries import selector
from legible.summaries.checker import CHECKER, Checker
from legible.summaries.compose import SPARE, Draft, Role, Version, compose, merit, outline
from legible.summaries.opening import opening_sentences
from legible.summaries.rewriter import CUES, Rewriter, train_rewriter

SHIPPED = adapters.SHIPPED / "ours"
CORPUS = ("rewrites", "main_sentences", "roles")  # the files of the Levels corpus that it learns from
CHECKER_FILE = "checker.txt"  # names the entailment model, which is used as it is


def train_ours(
    corpus: Mapping[str, pd.DataFrame],
    model: Path,
    *,
    name: str,
    recipe: Recipe,
    checker: str = CHECKER,
    folder: Path,
) -> dict[str, Any]:
    """Trains the rewriter and the selector on the files of `CORPUS`. `name` is how others find the base `model`."""
    trained, rewrites = folder / "ours", [corpus["rewrites"], corpus["main_sentences"]]
    curve = train_rewriter(rewrites, model, name, recipe, folder, trained)
    selector.fit_selector(selector.encode_roles(corpus["roles"], model, folder), corpus["roles"], trained)
    (trained / CHECKER_FILE).write_text(f"{checker}\n", encoding="utf-8")
    return {"model": trained, "curve": curve}


def fetch_pretrained(trained: Path) -> dict[str, Path]:
    """The `base` model and the `checker` that go with a folder from `train_ours`."""
    if not (trained / CHECKER_FILE).is_file():
        raise ModelError(
            f"{trained} is not a rewriter's folder, such as a run's models/ours. Leave the model out to use the "
            "shipped one, or name the method that this model is for."
        )
    base, checker = adapters.base_name(trained), (trained / CHECKER_FILE).read_text("utf-8").strip()
    repository, _, revision = base.partition("@")
    if trained == SHIPPED and not try_to_load_from_cache(repository, "model.safetensors", revision=revision):
        names = f"{repository} (3.1 GB) and {checker.partition('@')[0]} (0.9 GB)"
        print(f"Downloading {names} into the Hugging Face cache, once.", file=sys.stderr)
    return {"base": fetch_model(base), "checker": fetch_model(checker)}


def levels_near(target: float) -> list[int]:
    within_reach = min(max(target, min(CUES)), max(CUES))
    return [level for level in CUES if abs(level - within_reach) <= 20]


class Summarizer:
    """`summarizer(article, targets)` gives a summary for each target."""

    def __init__(self, trained: Path, base: Path, checker: Path) -> None:
        self.rewriter = Rewriter(base, trained)
        encoder = selector.SentenceEncoder(self.rewriter.network, self.rewriter.tokenizer)
        self.selector = selector.Selector(encoder, trained)
        self.checker = Checker(checker)

    def rewrites(
        self, sentences: Sequence[str], roles: Sequence[Role], levels: Sequence[int], words: int | None
    ) -> dict[int, list[tuple[int, Version]]]:
        """The checked rewrites of the key sentences, by place."""
        places = outline(roles, words)
        written = self.rewriter([sentences[place] for place in places], levels)
        return {
            place: self.checker(sentences[place], found) for place, found in zip(places, written, strict=True)
        }

    def __call__(
        self,
        article: str,
        targets: Sequence[float],
        words: int | None = None,
        rule: Callable[..., float] = merit,
    ) -> list[Draft]:
        sentences = opening_sentences(article, words)
        roles, levels = (
            self.selector(sentences),
            {level for target in targets for level in levels_near(target)},
        )
        rewrites, drafts = self.rewrites(sentences, roles, sorted(levels), words), []
        for target in targets:
            versions = {place: [Version(sentences[place])] for place in outline(roles, words, SPARE)}
            for place, found in rewrites.items():
                versions[place] += [version for level, version in found if level in levels_near(target)]
            drafts.append(compose(sentences, roles, versions, target, words, rule))
        return drafts


def explain_steps(article: str, trained: Path, base: Path, checker: Path) -> pd.DataFrame:
    """What the selector makes of each sentence, and the safest easy rewrite of each key sentence."""
    summarizer, sentences = Summarizer(trained, base, checker), opening_sentences(article)
    roles = summarizer.selector(sentences)
    steps = pd.DataFrame(roles).assign(sentence=sentences, easy_rewrite="", true=float("nan"))
    for place, found in summarizer.rewrites(sentences, roles, [max(CUES)], None).items():
        if safest := max((one for _, one in found), key=lambda one: one.true, default=None):
            steps.loc[place, ["easy_rewrite", "true"]] = safest.text, safest.true
    return steps[["sentence", "point", "alone", "easy_rewrite", "true"]]


def write_ours(
    requests: pd.DataFrame,
    trained: Path,
    base: Path,
    checker: Path,
    *,
    rule: Callable[..., float] = merit,
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds `summary` and `seconds` to rows of `article` and `target`. An article's targets share its rewrites."""
    summarizer = Summarizer(trained, base, checker)

    def write(chunk: pd.DataFrame) -> pd.DataFrame:
        summaries: dict[Any, str] = {}
        for article, rows in chunk.groupby("article", sort=False):
            drafts = summarizer(str(article), rows["target"].tolist(), rule=rule)
            summaries |= dict(zip(rows.index, (draft.text for draft in drafts), strict=True))
        return chunk.assign(summary=pd.Series(summaries))

    return in_timed_chunks(requests, write, folder, 8 * requests["target"].nunique())
