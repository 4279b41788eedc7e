"""Shorter versions of an article's sentences. The model may only leave words out, so it cannot invent one."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from transformers import AutoModelForSeq2SeqLM

from legible.models.loading import load_model, load_tokenizer
from legible.models.stepper import Stepper
from legible.summaries.by_article import by_article
from legible.summaries.cuts import FEWEST_WORDS, Cuts, early_sentences

SENTENCES = 12
TOKENS = 64  # a longer sentence is only shortened within its first tokens
MOST_SURPRISE = 2.5  # nats, over all of a version's cuts; beyond it, most versions are not sentences
PAID_TOKENS = 3  # a jump answers for the tokens that follow it too: the first alone may be a bare space
TEMPERATURE = 2.0  # left to itself, the model would copy each sentence whole


@dataclass
class _Path:
    origin: int
    slot: int
    places: list[int] = field(default_factory=list)  # the sentence's tokens that it has kept
    surprise: float = 0.0
    tokens_to_pay: int = 0

    @property
    def next_place(self) -> int:
        return self.places[-1] + 1 if self.places else 0


@torch.inference_mode()
def shorten(stepper: Stepper, tokenizer: Any, prompt: str, sentences: list[str], tries: int) -> list[dict]:
    """Each version's `origin` and `text`, and its `surprise`: minus the log-probability of its cuts."""
    sources = [Cuts(tokenizer, text) for text in sentences]
    stop = tokenizer("the end.", add_special_tokens=False).input_ids[-1]
    start = stepper.model.generation_config.decoder_start_token_id
    rng = np.random.default_rng(zlib.crc32(" ".join(sentences).encode()))
    statements = [origin for origin, text in enumerate(sentences) if text.endswith((".", '."'))]
    asked = tokenizer(
        [f"{prompt} {text}" for text in sentences] or [""], truncation=True, max_length=2 * TOKENS
    )
    memories = {origin: stepper.encode(asked.input_ids[origin]) for origin in statements}
    paths = [_Path(origin, origin * tries + number) for origin in statements for number in range(tries)]
    found = []
    while paths := [
        path
        for path in paths
        if path.next_place < min(TOKENS, len(sources[path.origin].ids)) and path.surprise < MOST_SURPRISE
    ]:
        rows = [
            (sources[p.origin].ids[p.places[-1]] if p.places else start, p.slot, len(p.places)) for p in paths
        ]
        origins, counts = np.unique([path.origin for path in paths], return_counts=True)
        logits = stepper.step(rows, [(memories[o], int(n)) for o, n in zip(origins, counts, strict=True)])
        for path, surprise in zip(paths, -logits.log_softmax(-1).cpu().numpy(), strict=True):
            source, place, allowance = sources[path.origin], path.next_place, MOST_SURPRISE - path.surprise
            if source.may_end(place) and surprise[stop] < allowance:
                found.append((path.surprise + surprise[stop], path.origin, source.spell(path.places) + "."))
            tokens = source.ids if path.places else source.capitals
            moves = [to for to in source.jumps(place) if surprise[tokens[to]] < allowance]
            costs = np.array([surprise[source.ids[place]], *(surprise[tokens[to]] for to in moves)], float)
            # A sentence's first path skips nothing, and so finds every place where it could just end.
            move = (-costs / TEMPERATURE + rng.gumbel(size=len(costs))).argmax() if path.slot % tries else 0
            path.places.append([place, *moves][move])
            path.tokens_to_pay = PAID_TOKENS if move else max(0, path.tokens_to_pay - 1)
            path.surprise += costs[move] if path.tokens_to_pay else 0
            if path.next_place == len(source.ids) and len(path.places) < len(source.ids):
                found.append((path.surprise, path.origin, source.spell(path.places)))
    likeliest = {(origin, text): float(surprise) for surprise, origin, text in sorted(found, reverse=True)}
    return [
        {"origin": origin, "text": text, "surprise": surprise}
        for (origin, text), surprise in likeliest.items()
        if surprise < MOST_SURPRISE
        and len(text.split()) >= FEWEST_WORDS
        and text.count("(") == text.count(")")
    ]


def write_versions(
    requests: pd.DataFrame, model: Path, *, prompt: str, tries: int, folder: Path | None = None
) -> pd.DataFrame:
    """Adds `versions` and `seconds` to each request."""
    tokenizer = load_tokenizer(model)
    stepper = Stepper(load_model(model, AutoModelForSeq2SeqLM), SENTENCES * tries, TOKENS + 1)

    def write(article: str) -> dict[str, Any]:
        return {"versions": shorten(stepper, tokenizer, prompt, early_sentences(article, SENTENCES), tries)}

    return by_article(requests, write, folder)
