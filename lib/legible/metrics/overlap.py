"""How much a summary has in common with its reference: ROUGE and BERTScore."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rouge_score import rouge_scorer, tokenizers
from transformers import GPT2Tokenizer, RobertaTokenizer

from legible.metrics.wording import plain_words
from legible.models.batches import Scorer
from legible.models.loading import load_model, load_tokenizer
from legible.text import split_sentences


class _AnyScript(tokenizers.DefaultTokenizer):
    """rouge-score's own tokenizer keeps only a-z and digits, so identical Korean strings would score 0."""

    def tokenize(self, text: str) -> list[str]:
        stem = super().tokenize
        return [stem(word)[0] if word.isascii() else word for word in plain_words(text)]


_ROUGE = rouge_scorer.RougeScorer(["rougeLsum"], tokenizer=_AnyScript(use_stemmer=True))


def rouge_lsum(summary: str, reference: str) -> float:
    """Summary-level ROUGE-L, from 0 to 100. It reads one sentence a line."""
    lines = ["\n".join(split_sentences(text)) for text in (reference, summary)]
    return 100.0 * _ROUGE.score(*lines)["rougeLsum"].fmeasure


def bertscorer(model: Path, layer: int) -> Scorer:
    """BERTScore's F1 of candidates against references, not rescaled. An empty text scores 0."""
    from bert_score.utils import bert_cos_score_idf

    # bert-score's own loading would lose RoBERTa's space before the first word, which it asks for too late.
    tokenizer, network = load_tokenizer(model), load_model(model, num_hidden_layers=layer)
    if isinstance(tokenizer, RobertaTokenizer | GPT2Tokenizer):
        tokenizer = load_tokenizer(model, add_prefix_space=True)
    tokenizer.model_max_length = min(tokenizer.model_max_length, 510)
    weights = defaultdict(lambda: 1.0, {tokenizer.cls_token_id: 0.0, tokenizer.sep_token_id: 0.0})

    def score(candidates: Sequence[str], references: Sequence[str]) -> np.ndarray:
        pairs = np.array([references, candidates], dtype=object).T
        written = np.array([bool(one.strip() and other.strip()) for one, other in pairs])
        scores = np.zeros(len(pairs))
        if written.any():
            texts = pairs[written].T.tolist()
            found = bert_cos_score_idf(network, *texts, tokenizer, weights, device=network.device)
            scores[written] = found[:, 2].cpu().numpy()
        return scores

    return score
