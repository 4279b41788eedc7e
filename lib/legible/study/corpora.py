"""The corpora that a profile names, as stages."""

from legible.data.corpora import load_articles, load_korean, load_nli
from legible.study.inputs import source_name
from legible.study.run import Run
from legible.study.stages import Stage


def _options(run: Run, setting: str, columns: str) -> dict:
    """Column names and an encoding describe the user's own file, and no other."""
    if source_name(run.settings, setting) != "file":
        return {}
    return {"columns": getattr(run.settings, columns) or None, "encoding": run.settings.encoding}


def articles(run: Run) -> Stage:
    name, options = source_name(run.settings, "articles"), _options(run, "articles", "article_columns")
    return run.stage("reading articles", load_articles, name, run.input("articles"), **options)


def sample_articles(run: Run) -> Stage:
    return run.stage("reading the sample", load_articles, "sample", run.input("sample"))


def english(run: Run) -> Stage:
    name, options = source_name(run.settings, "nli"), _options(run, "nli", "nli_columns")
    return run.stage("reading inference rows", load_nli, name, run.input("nli"), **options)


def must_translate(run: Run) -> bool:
    """Whether there is no Korean file, so that the profile's translation model has to make one."""
    return run.fact("translated", lambda: not run.input("nli_korean").value())


def korean(run: Run) -> Stage:
    if must_translate(run):
        from legible.translation.translate import translate_rows  # it imports torch

        return run.stage(
            "translating into Korean", translate_rows, english(run), run.input("translation_model")
        )
    name, options = source_name(run.settings, "nli_korean"), _options(run, "nli_korean", "nli_korean_columns")
    return run.stage(
        "reading Korean rows", load_korean, name, run.input("nli_korean"), english(run), **options
    )


def sample_nli(run: Run, language: str) -> Stage:
    rows = run.stage("reading the sample", load_nli, "sample", run.input("sample"))
    if language == "en":
        return rows
    return run.stage("reading the sample", load_korean, "sample", run.input("sample"), rows)


def korean_name(run: Run) -> str:
    return "translate" if must_translate(run) else source_name(run.settings, "nli_korean")


def korean_origin(run: Run) -> str:
    """The caveat that goes with every Korean result."""
    if must_translate(run):
        return "The Korean text was made by the profile's translation model, and no person has checked it."
    return {
        "sample": "The Korean text is the project's own model-written sample, and no person has checked it.",
        "flute_ko": "The Korean text was translated by a language model. No person has checked it, it is not "
        "the talk's Papago text, and it is not distributed.",
        "file": "The Korean text is the file that the profile names.",
    }[source_name(run.settings, "nli_korean")]
