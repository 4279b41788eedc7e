"""Reading levels, and the instructions that ask for them."""

from collections.abc import Callable, Iterable
from typing import Any

from legible.models.packing import Example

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


PROMPTS = {
    "no_control": plain_prompt,
    "category_instruct": category_prompt,
}  # any other system's is the score


def encode_requests(
    tokenizer: Any, instructions: Iterable[str], articles: Iterable[str], tokens: int, in_decoder: bool
) -> list[Example]:
    """Each article in at most `tokens` tokens. Its instruction stands before it, or opens the decoder's text."""
    requests = []
    for instruction, article in zip(instructions, articles, strict=True):
        opening = TASK if in_decoder else f"{instruction} {TASK}"
        if len(tokenizer(opening).input_ids) >= tokens:
            raise ValueError(f"{opening!r} leaves no room for the article. Raise source_tokens ({tokens}).")
        source = tokenizer(f"{opening} {article}", truncation=True, max_length=tokens).input_ids
        cue = tokenizer(instruction, add_special_tokens=False).input_ids if in_decoder else []
        requests.append(Example(tuple(source), cue))
    return requests
