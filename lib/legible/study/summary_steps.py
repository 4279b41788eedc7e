"""The steps that notebooks 02 to 04 share, so that every system is asked and measured in the same way."""

from collections.abc import Callable, Sequence

import pandas as pd

from legible.data.published import published
from legible.data.selection import take
from legible.study import corpora, show
from legible.study.judge_steps import bertscore_judge, judged
from legible.study.profile import StudyError
from legible.study.run import Run
from legible.study.stages import Lazy, Stage
from legible.summaries.lookahead import Lookahead
from legible.summaries.measures import measure_summaries
from legible.summaries.prompts import Prompt
from legible.summaries.requests import at_every_target
from legible.summaries.writing import write_summaries
from legible.text import fre_or_nan

SAMPLE_ARTICLES = 4


def training_articles(run: Run) -> Stage:
    p = run.settings
    return run.stage("choosing articles", take, corpora.articles(run), "train", p.train_articles, p.seed)


def lengths(run: Run) -> dict[str, int]:
    return {"source_tokens": run.settings.source_tokens, "summary_tokens": run.settings.summary_tokens}


def evaluate(
    run: Run, system: str, model: Lazy, prompt: Prompt, lookahead: Lookahead | None = None
) -> pd.DataFrame:
    """Summarizes the scored articles, and a few of the sample, at every target. Returns the former's scores."""
    p = run.settings

    def write(label: str, corpus: Stage, split: str, size: int) -> Stage:
        # The seed is fixed, so that runs with different seeds are scored on the same articles.
        articles = run.stage("choosing articles", take, corpus, split, size, 0, "groups")
        requests = run.stage("listing requests", at_every_target, articles, p.targets)
        options = {"prompt": prompt, "lookahead": lookahead, "batch_size": p.decode_batch, **lengths(run)}
        return run.stage(f"{system}: {label}", write_summaries, requests, model, **options)

    written = write("writing", corpora.articles(run), p.split, p.eval_articles)
    run.text(f"system_{system}", written)
    run.examples(
        f"system_{system}", write("writing examples", corpora.sample_articles(run), "test", SAMPLE_ARTICLES)
    )
    measured = run.stage(f"{system}: measuring", measure_summaries, written, **bertscore_judge(run))
    scores = run.scores(f"system_{system}", judged(run, system, written, measured, with_easiness=True))
    return scores.assign(system=system)


def named(base: str, functions: Sequence[Callable], default: Callable) -> dict[str, Callable]:
    """The library's own function gives the system `base`. A reader's adds its name to that."""
    systems = {}
    for function in functions:
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__).strip("<>")
        system = base if function is default else f"{base}_{name}"
        if system in systems:
            raise StudyError(
                f"Two functions would both be called {system}. Give each a name of its own, with def."
            )
        systems[system] = function
    return systems


def beside_paper(control: pd.DataFrame) -> pd.DataFrame:
    paper = published("ribeiro2023_control").set_index("system").add_prefix("published_")
    both = control.join(paper, on="system", how="inner")
    return both[["system", "fre_delta", "published_fre_delta", "fre_r", "published_fre_r"]]


def stored(run: Run, kind: str, *notebooks: str) -> pd.DataFrame:
    """The `scores` or `examples` of every system in those notebooks, this one included."""
    found = [item for name in notebooks for item in run.results(name, f"{kind}/system_").items()]
    return pd.concat([frame.assign(system=system) for system, frame in found], ignore_index=True)


def show_examples(examples: pd.DataFrame, targets: list[int]) -> None:
    """One sample article, and what each system wrote for it."""
    rows = examples[(examples["id"] == examples["id"].iloc[0]) & examples["target"].isin(targets)]
    show.say(f"**Article** (model-written, about an invented event). {rows['article'].iloc[0]}")
    show.table(
        rows[["system", "target"]].assign(fre=rows["summary"].map(fre_or_nan), summary=rows["summary"])
    )


def scope(run: Run, control: pd.DataFrame) -> str:
    p = run.settings
    unseen = "; the test split stays unseen" if p.split == "validation" else ""
    return f"{control['n'].iloc[0]} {p.split} articles at {len(p.targets)} targets, one training seed{unseen}"
