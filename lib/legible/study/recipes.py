"""A training recipe from a profile."""

from legible.models.device import choose_precision
from legible.models.training import Recipe
from legible.study.run import Run


def recipe(run: Run, epochs: int, batch_size: int, rate: float, seed: int) -> Recipe:
    """`auto` is settled here, so that a model trained at one precision is never taken for the other."""
    precision = run.fact("precision", lambda: choose_precision(run.settings.precision))
    return Recipe(epochs, batch_size, rate, seed, run.settings.dropout, precision)
