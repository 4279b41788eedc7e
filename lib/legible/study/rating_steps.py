"""The judgements that a profile names, as stages. Raters are renumbered before anything is stored."""

from legible.data.ratings import read_goyal, read_ratings, read_reprohum, renumber_raters
from legible.study.run import Run
from legible.study.stages import Stage


def own_ratings(run: Run) -> Stage:
    p = run.settings
    options = {"columns": p.ratings_columns or None, "encoding": p.encoding}
    key = run.input("ratings_key")[0] if p.ratings_key else None
    ratings = run.stage("reading ratings", read_ratings, run.input("ratings")[0], key=key, **options)
    return run.stage("renumbering raters", renumber_raters, ratings)


def public_ratings(run: Run) -> dict[str, Stage]:
    readers = {"reprohum": read_reprohum, "goyal": read_goyal}
    return {name: run.stage(f"reading {name}", read, run.input(name)) for name, read in readers.items()}
