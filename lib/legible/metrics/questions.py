"""Asking a T5 model a question about a summary, and reading its odds of "Yes" against "No"."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from legible.models.adapters import load_merged
from legible.models.batches import Scorer, over_texts
from legible.models.loading import clip, load_tokenizer

ARTICLE_TOKENS = 768
# UniEval (Zhong et al. 2022) was trained on these words, and on no others.
_DOCUMENT = " </s> document: {article}"
UNIEVAL = {
    "consistency": "question: Is this claim consistent with the document? </s> claim: {summary}" + _DOCUMENT,
    "coherence": "question: Is this a coherent summary to the document? </s> summary: {summary}" + _DOCUMENT,
}


def asker(model: Path, question: str, precision: str = "auto", others: Sequence[str] = ("No",)) -> Scorer:
    """The probability of "Yes" against the `others`, for each summary and article. Only an article is ever cut."""
    tokenizer, network = load_tokenizer(model), load_merged(model, None, precision)
    answers = [tokenizer(word).input_ids[0] for word in ("Yes", *others)]

    def yes(batch: Any) -> torch.Tensor:
        start = torch.full_like(batch.input_ids[:, :1], network.config.decoder_start_token_id)
        logits = network(
            batch.input_ids, batch.attention_mask, decoder_input_ids=start, use_cache=False
        ).logits
        return logits[:, 0, answers].float().softmax(-1)[:, 0]

    def ask(summaries: Sequence[str], articles: Sequence[str]) -> np.ndarray:
        pairs = zip(summaries, clip(tokenizer, articles, ARTICLE_TOKENS)[0], strict=True)
        asked = [question.format(summary=summary, article=article) for summary, article in pairs]
        return over_texts(yes, tokenizer, asked, truncation=False)

    return ask
