"""How notebooks 02 to 05 ask for summaries and measure them, so that every system is treated alike."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from legible.data.articles import sample_articles
from legible.data.levels import levels_corpus
from legible.data.rated import read_cefr
from legible.data.selection import take
from legible.metrics import coherence, easiness
from legible.metrics.consistency import consistency_scorer
from legible.metrics.overlap import bertscorer
from legible.metrics.scoring import count_metrics, score_pairs
from legible.study import show
from legible.study.profile import StudyError
from legible.study.run import Run
from legible.summaries.instruct import Setup, fits
from legible.summaries.prompts import PROMPTS, score_prompt
from legible.summaries.requests import at_every_target
from legible.summaries.writing import write_summaries
from legible.text import fre_or_nan

TRAINED_IN = dict.fromkeys(["no_control", "category_instruct", "score_instruct"], "02_instruct")
TRAINED_IN["score_instruct_ppo"] = "03_rl"


def uses_levels(run: Run) -> bool:
    return run.settings.levels and run.settings.articles.startswith("cnn_dailymail")


def corpus(run: Run) -> pd.DataFrame:
    """What the summarizers learn from and are scored on: a row for each article and reference."""
    if uses_levels(run):
        return run.cached(levels_corpus, run.path("cnn_dailymail"), run.path("levels_corpus"))
    return run.articles()


def setup(run: Run, model: str = "summary_model") -> Setup:
    p = run.settings
    sizes = p.source_tokens, p.summary_tokens
    return Setup(run.path(model), getattr(p, model), *sizes, p.instruct_in == "decoder", run.precision())


def shipped(run: Run, system: str) -> Path | None:
    """The package's adapter for a system, if it fits the profile's model."""
    folder = run.path("shipped_adapters") / system
    return folder if fits(folder, setup(run)) else None


def head_start(run: Run, system: str) -> Path | None:
    """The shipped adapter that a system's training continues from, if the profile asks for that."""
    return shipped(run, system) if run.settings.adapters == "shipped" else None


def adapter(run: Run, system: str) -> Path:
    """An earlier notebook's adapter. If that has not been run, the shipped one, which is then scored here."""
    notebook = TRAINED_IN[system]
    if run.has(notebook) or not (folder := shipped(run, system)):
        return run.load_model(system, notebook)
    evaluate(run, system, write_summaries, folder, PROMPTS.get(system, score_prompt), setup(run))
    return folder


def requests(run: Run, articles: int | None = None) -> pd.DataFrame:
    """The scored articles at every target, or only the first `articles` of them. No seed changes which they are."""
    p = run.settings
    size = min(filter(None, [articles, p.eval_articles]), default=0)
    return at_every_target(take(corpus(run), p.split, size, unit="groups"), p.targets)


def evaluate(
    run: Run,
    system: str,
    write: Callable[..., pd.DataFrame],
    *args: Any,
    few: bool = False,
    examples: bool = True,
    **options: Any,
) -> None:
    """Saves the scores of `write(requests, *args, **options)`, which adds a `summary` to each request.

    A slow system is given only a `few` articles. With `examples`, it also summarizes some of the built-in sample.
    """
    p, name = run.settings, f"system_{system}"
    asked = requests(run, p.few_articles if few else None)
    written = _answering(asked, run.cached(write, asked, *args, **options), system)
    run.save_text(name, written)
    run.save(name, measure(run, written))
    if examples:
        asked = at_every_target(take(sample_articles(), "test", p.example_articles, unit="groups"), p.targets)
        run.save_examples(name, _answering(asked, run.cached(write, asked, *args, **options), system))


def _answering(asked: pd.DataFrame, written: pd.DataFrame, system: str) -> pd.DataFrame:
    """The requests with their answers. Leaving out the hard ones would flatter a system, so each needs exactly one."""
    key, answers = ["id", "target"], ["summary", "article_cut", "seconds"]
    rows = asked.merge(written.reindex(columns=key + answers), on=key, how="left")
    if len(faulty := rows[rows["summary"].isna() | rows.duplicated(key)]):
        first = faulty.iloc[0]
        raise StudyError(
            f"{system} has no summary, or more than one, for {len(faulty)} request(s), as for id {first['id']} at "
            f"target {first['target']}. Give one row of `id`, `target` and `summary` for each."
        )
    return rows.assign(article_cut=rows["article_cut"].eq(True))


def model_metric(run: Run, metric: str, texts: pd.DataFrame) -> pd.Series:
    """`bertscore`, `consistency`, `coherence` or `predicted_easiness` of each row's `summary`."""
    p, parts = run.settings, list[Any]()
    if metric == "bertscore":
        parts = [bertscorer, run.path("bertscore_model"), p.bertscore_layer]
    elif metric == "consistency":
        parts = [consistency_scorer, p.consistency_judge, run.path("consistency_model"), run.precision()]
    elif metric == "coherence" and p.coherence_judge == "unieval":
        parts = [coherence.by_unieval, run.path("coherence_model"), run.precision()]
    elif metric == "coherence":
        parts = [coherence.by_flow]
    else:
        encoder = run.path("easiness_encoder"), p.easiness_layers, run.precision()
        rated = read_cefr(run.path("cefr_sp")).query("split == 'train'")
        parts = [easiness.easiness_scorer, run.cached(easiness.fit_easiness, rated, *encoder), *encoder]
    pairs = texts.reindex(
        columns=["summary", "reference" if metric == "bertscore" else "article"], fill_value=""
    )
    return run.cached(score_pairs, pairs.reset_index(drop=True), *parts)["score"].set_axis(texts.index)


def measure(run: Run, written: pd.DataFrame) -> pd.DataFrame:
    """Every metric of every summary. `consistency` is slow, and covers the first `judged_articles`."""
    p, scores = run.settings, run.cached(count_metrics, written)
    for metric in ["bertscore", "coherence", "predicted_easiness"] if p.clear else ["bertscore", "coherence"]:
        scores[metric] = model_metric(run, metric, written)
    judged = written[written["id"].isin(requests(run, p.judged_articles)["id"])]
    return scores.assign(consistency=model_metric(run, "consistency", judged))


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


def sources_of_scores(run: Run, *earlier: str) -> list[str]:
    """The notebooks whose systems this one reports on. It says so if shipped adapters stand in for some."""
    if lacking := [notebook for notebook in earlier if not run.has(notebook)]:
        show.say(
            f"This folder has no run of {' or '.join(lacking)}, so the shipped adapters stand in for it."
        )
    return [*(notebook for notebook in earlier if notebook not in lacking), run.notebook]


def stored(load: Callable[..., pd.DataFrame], notebooks: list[str]) -> pd.DataFrame:
    """Every system's rows, by `run.load` or `run.load_examples`. Two notebooks may have scored one shipped adapter."""
    return load("system_*", *notebooks).drop_duplicates(["system", "id", "target"], ignore_index=True)


def show_examples(examples: pd.DataFrame, systems: Sequence[str]) -> None:
    """One sample article, and what those systems wrote for it at the easiest and the hardest target."""
    rows = examples[(examples["id"] == examples["id"].iloc[0]) & examples["system"].isin(systems)]
    rows = rows[rows["target"].isin(rows["target"].agg(["min", "max"]))]
    show.say(f"**Article** (model-written, about an invented event). {rows['article'].iloc[0]}")
    show.table(
        rows[["system", "target"]].assign(fre=rows["summary"].map(fre_or_nan), summary=rows["summary"])
    )


def scope(run: Run, control: pd.DataFrame) -> str:
    p, fewer = run.settings, control[control["n"] < control["n"].max()]
    marked = f" ({fewer['n'].max()} for {', '.join(fewer['system'])})" if len(fewer) else ""
    return (
        f"{control['n'].max()} {p.split} articles{marked} at {len(p.targets)} targets, with one training seed"
    )
