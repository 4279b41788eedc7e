"""Writing a summary for each request: greedily, with lookahead, or as the best of several samples."""

import math
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from legible.metrics.wording import invented_words
from legible.models.adapters import find_adapter, load_merged
from legible.models.decoding import generate, sampled
from legible.models.loading import load_tokenizer
from legible.models.packing import Example
from legible.models.resume import in_timed_chunks
from legible.summaries.baselines import nearest
from legible.summaries.instruct import Setup
from legible.summaries.lookahead import Lookahead
from legible.summaries.prompts import PROMPTS, Prompt, score_prompt
from legible.text import fre_or_nan

ROWS = 64  # sequences that go through the decoder together
TEMPERATURE = 0.7  # of `best_of`'s samples


class Writer:
    """A loaded summarizer. `adapter` is None for a whole model."""

    def __init__(self, adapter: Path | None, setup: Setup, prompt: Prompt = score_prompt) -> None:
        self.adapter, self.setup, self.prompt = adapter, setup, prompt
        self.tokenizer = load_tokenizer(setup.model)
        self.network = load_merged(setup.model, adapter, setup.precision)

    def encode(self, articles: Sequence[str], targets: Sequence[float]) -> list[Example]:
        if isinstance(articles, str) or len(articles) != len(targets):
            raise ValueError("Pass a list of articles, and a list with a target for each.")
        return self.setup.encode(self.tokenizer, self.prompt, articles, targets)

    def text(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, skip_special_tokens=True).strip()

    def _generate(self, requests: list[Example], **options: Any) -> list[str]:
        return list(map(self.text, generate(self.network, requests, self.setup.summary_tokens, **options)))

    def greedy(self, articles: Sequence[str], targets: Sequence[float]) -> list[str]:
        return self._generate(self.encode(articles, targets))

    def continuation(self, article: str, target: float, start: Sequence[int], tokens: int) -> str:
        """The text of the tokens `start`, and of up to `tokens` likeliest ones after them."""
        [(source, cue, _)] = self.encode([article], [target])
        return self.text([*start, *generate(self.network, [Example(source, [*cue, *start])], tokens)[0]])

    @torch.no_grad()
    def candidates(
        self, article: str, target: float, start: Sequence[int] = (), k: int = 5
    ) -> list[tuple[int, float]]:
        """The `k` likeliest tokens after `start`, each with its log-probability."""
        [(source, cue, _)] = self.encode([article], [target])
        given = [self.network.generation_config.decoder_start_token_id, *cue, *start]
        ids, given_ids = (torch.tensor([part], device=self.network.device) for part in (source, given))
        log_p, tokens = (
            self.network(ids, decoder_input_ids=given_ids).logits[0, -1].float().log_softmax(-1).topk(k)
        )
        return list(zip(tokens.tolist(), log_p.tolist(), strict=True))

    def best_of(self, articles: Sequence[str], targets: Sequence[float], k: int, seed: int = 0) -> list[str]:
        """Of `k` sampled summaries, the one nearest to the target."""
        torch.manual_seed(zlib.crc32(next(iter(articles)).encode(), seed))
        requests = [request for request in self.encode(articles, targets) for _ in range(k)]
        drafts = self._generate(requests, choose=partial(sampled, temperature=TEMPERATURE))
        return [nearest(drafts[k * row : k * (row + 1)], target) for row, target in enumerate(targets)]

    def draft_scorer(
        self, articles: Sequence[str], real_words: bool = False
    ) -> Callable[[int, list[int]], float]:
        """The FRE of a draft for one of the articles, as lookahead asks for it."""
        articles = list(articles)

        def fre_of(row: int, tokens: list[int]) -> float:
            draft = self.text(tokens)
            if real_words:
                finished = draft if tokens[-1] == self.tokenizer.eos_token_id else draft.rpartition(" ")[0]
                if invented_words(finished, articles[row]):
                    return math.nan
            return fre_or_nan(draft)

        return fre_of

    def look_ahead(
        self, articles: Sequence[str], targets: Sequence[float], lookahead: Lookahead
    ) -> list[str]:
        fre_of = self.draft_scorer(articles, lookahead.real_words)
        requests, tokens = self.encode(articles, targets), self.setup.summary_tokens
        return list(
            map(self.text, lookahead.decode(self.network, requests, list(targets), fre_of, tokens, ROWS // 2))
        )


def load_summarizer(name: str | Path, **settings: Any) -> Writer:
    """A shipped system by name, or an adapter's folder, such as a run's `models/score_instruct`.

    The `settings` are `source_tokens`, `summary_tokens` and `precision`.
    """
    adapter = find_adapter(name)
    return Writer(adapter, Setup.of(adapter, **settings), PROMPTS.get(adapter.name, score_prompt))


def write_summaries(
    requests: pd.DataFrame,
    adapter: Path | None,
    prompt: Prompt,
    setup: Setup,
    *,
    lookahead: Lookahead | None = None,
    best_of: int = 0,
    seed: int = 0,
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds `summary`, `article_cut` and `seconds` to rows of `article` and `target`."""
    writer = Writer(adapter, setup, prompt)
    write: Callable[..., list[str]] = writer.greedy
    size = ROWS
    if lookahead:  # it refills its batch as summaries finish, so it is given several batches at a time
        write, size = partial(writer.look_ahead, lookahead=lookahead), 2 * ROWS
    elif best_of:
        write, size = partial(writer.best_of, k=best_of, seed=seed), max(1, 2 * ROWS // best_of)

    def write_chunk(chunk: pd.DataFrame) -> pd.DataFrame:
        asked = chunk["article"].tolist(), chunk["target"].tolist()
        cut = [len(request.source) == setup.source_tokens for request in writer.encode(*asked)]
        return chunk.assign(summary=write(*asked), article_cut=cut)

    # A model that is told the same for every target writes its summary once.
    told = requests.assign(
        told=requests["target"] if lookahead or best_of else requests["target"].map(prompt)
    )
    distinct = told.drop_duplicates(["article", "told"])[["article", "told", "target"]]
    written = in_timed_chunks(distinct, write_chunk, folder, size).drop(columns="target")
    return told.merge(written, on=["article", "told"], how="left").drop(columns="told")
