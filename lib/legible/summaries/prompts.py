"""Reading levels, and the instructions that ask for them."""

from collections.abc import Callable

Prompt = Callable[[float], str]
LEVELS = {"11-year-old": 80.0, "middle school": 60.0, "high school": 40.0, "college": float("-inf")}
TASK = "Summarize this article:"


def level_of(fre: float) -> str:
    """The easiest level whose lowest FRE this score reaches."""
    return next(level for level, lowest in LEVELS.items() if fre >= lowest)


def plain_prompt(fre: float) -> str:
    return "Summary:"


def category_prompt(fre: float) -> str:
    return f"For {level_of(fre)} readers:"


def score_prompt(fre: float) -> str:
    return f"Reading ease {round(fre)}:"


# Any other system's prompt is the score.
PROMPTS = {"no_control": plain_prompt, "category_instruct": category_prompt}
