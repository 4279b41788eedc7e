"""Reading levels, and the instructions that ask for them."""

from collections.abc import Callable, Iterable
from typing import Any

Prompt = Callable[[float], str]
LEVELS = {"11-year-old": 80.0, "middle school": 60.0, "high school": 40.0, "college": float("-inf")}


def level_of(fre: float) -> str:
    """The easiest level whose lowest FRE this score reaches."""
    return next(level for level, lowest in LEVELS.items() if fre >= lowest)


def plain_prompt(fre: float) -> str:
    return "Summarize this article:"


def category_prompt(fre: float) -> str:
    return f"Summarize this article for a reader at the {level_of(fre)} level:"


def score_prompt(fre: float) -> str:
    return f"Summarize this article with a reading ease of {round(fre)}:"


def encode_requests(
    tokenizer: Any, prompt: Prompt, articles: Iterable[str], targets: Iterable[float], tokens: int
) -> tuple[list[list[int]], list[bool]]:
    """Each instruction and article in at most `tokens` tokens, and whether the article had to be cut."""
    instructions = [prompt(target) for target in targets]
    for instruction in set(instructions):
        if len(tokenizer(instruction).input_ids) >= tokens:
            raise ValueError(
                f"{instruction!r} leaves no room for the article. Raise source_tokens ({tokens})."
            )
    texts = [f"{instruction} {article}" for instruction, article in zip(instructions, articles, strict=True)]
    sources, cut = [], []
    for start in range(0, len(texts), 256):  # a tokenizer keeps what it cuts off, which is most of a corpus
        batch = tokenizer(texts[start : start + 256], truncation=True, max_length=tokens)
        sources += batch.input_ids
        cut += [bool(encoding.overflowing) for encoding in batch.encodings]
    return sources, cut
