"""Many sampled summaries of one article, some tilted toward easy words and some toward hard ones."""

import time
import zlib
from pathlib import Path

import pandas as pd
import torch
from transformers import AutoModelForSeq2SeqLM

from legible.models.loading import load_model, load_tokenizer
from legible.models.resume import in_chunks
from legible.models.stepper import Stepper
from legible.summaries.prompts import Prompt, encode_requests
from legible.summaries.traits import EASE, token_traits

TOP_K = 10
TEMPERATURE = 0.7
TILTS = (0.0, 1.5, -1.0, 2.5)  # nats for a syllable saved; easy sentences are the scarce ones


@torch.inference_mode()
def sample(
    stepper: Stepper, source: list[int], biases: torch.Tensor, tokens: int, seed: int
) -> list[list[int]]:
    """One sampled sequence for each row of `biases`, which is added to its logits."""
    memory, random = stepper.encode(source), torch.Generator().manual_seed(seed)
    written = [[stepper.model.generation_config.decoder_start_token_id] for _ in biases]
    running = list(range(len(biases)))
    for place in range(tokens):
        logits = stepper.step([(written[row][-1], row, place) for row in running], [(memory, len(running))])
        # The tilt only chooses among what the model finds likely.
        likely, ids = (part.cpu() for part in logits.topk(TOP_K))
        odds = (likely + biases[torch.tensor(running)[:, None], ids]) / TEMPERATURE
        chosen = ids.gather(1, torch.multinomial(odds.softmax(-1), 1, generator=random))[:, 0]
        for row, token in zip(running, chosen.tolist(), strict=True):
            written[row].append(token)
        running = [row for row in running if written[row][-1] != stepper.model.config.eos_token_id]
        if not running:
            break
    return [row[1:] for row in written]


def write_drafts(
    requests: pd.DataFrame,
    model: Path,
    *,
    prompt: Prompt,
    count: int,
    source_tokens: int,
    summary_tokens: int,
    seed: int = 0,
    folder: Path | None = None,
) -> pd.DataFrame:
    """Adds `drafts`, `article_cut` and `seconds` to rows of `article` and `target`.

    An article's targets share its drafts, so `prompt` must not name one. Each is charged their whole time.
    """
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSeq2SeqLM)
    stepper = Stepper(network, count, summary_tokens)
    ease = token_traits(tokenizer, network.config.vocab_size) @ torch.tensor(EASE)
    biases = torch.outer(torch.tensor(TILTS).repeat(count)[:count], ease)

    def write(chunk: pd.DataFrame) -> pd.DataFrame:
        rows = []
        for article in chunk["article"]:
            began = time.perf_counter()
            [source], [cut] = encode_requests(tokenizer, prompt, [article], [0], source_tokens)
            written = sample(stepper, source, biases, summary_tokens, zlib.crc32(article.encode(), seed))
            drafts = [text.strip() for text in tokenizer.batch_decode(written, skip_special_tokens=True)]
            rows.append((article, drafts, cut, time.perf_counter() - began))
        return pd.DataFrame(rows, columns=["article", "drafts", "article_cut", "seconds"])

    return requests.merge(in_chunks(requests[["article"]].drop_duplicates(), write, folder, 8), on="article")
