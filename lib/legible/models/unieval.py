"""UniEval (Zhong et al. 2022): a T5 model that judges a summary by answering yes or no."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForSeq2SeqLM

from legible.models.batches import over_texts
from legible.models.judges import Scorer
from legible.models.loading import load_model, load_tokenizer

# The model's input format: it was trained on these words, and on no others.
QUESTIONS = {
    "consistency": "question: Is this claim consistent with the document? </s> claim: {} </s> document: {}",
    "coherence": "question: Is this a coherent summary to the document? </s> summary: {} </s> document: {}",
}


def asker(model: Path, criterion: str) -> Scorer:
    """The probability of "Yes" against "No" for each text and its article."""
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSeq2SeqLM)
    answers = [tokenizer(word).input_ids[0] for word in ("Yes", "No")]

    def yes(batch: Any) -> torch.Tensor:
        start = torch.full_like(batch.input_ids[:, :1], network.config.decoder_start_token_id)
        logits = network(batch.input_ids, batch.attention_mask, decoder_input_ids=start).logits
        return logits[:, 0, answers].softmax(-1)[:, 0]

    def ask(texts: Sequence[str], articles: Sequence[str]) -> np.ndarray:
        questions = list(map(QUESTIONS[criterion].format, texts, articles))
        return over_texts(yes, tokenizer, questions, max_length=1024)

    return ask
