"""Profiles, stored stages, tables, figures and the command line."""

from importlib import import_module
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    # An assignment that was handed out with version 0.1.0 imports this name in the cell that its checks need.
    if name == "summary_steps":
        return import_module("legible.study.summarizing")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
