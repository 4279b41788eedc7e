"""What is measured on each summary."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import textstat
from rouge_score import rouge_scorer, tokenizers

from legible.models.judges import bertscorer
from legible.models.resume import in_chunks
from legible.summaries.wording import copied, invented_words, plain_words, repetition
from legible.text import score_texts, split_sentences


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


def measure_summaries(written: pd.DataFrame, *, judge: Path, layer: int, folder: Path) -> pd.DataFrame:
    """Every measure of every summary, with its id and target and none of its text."""
    bertscore = bertscorer(judge, layer)

    def measure(chunk: pd.DataFrame) -> pd.DataFrame:
        summaries: Sequence[str] = chunk["summary"].tolist()
        articles, references = chunk["article"].tolist(), chunk["reference"].tolist()
        readability = score_texts(chunk["summary"])
        return chunk[["id", "target", "article_cut", "seconds"]].assign(
            **readability[["fre", "gfi", "cli"]],
            words=readability["words"].fillna(0),
            textstat_fre=chunk["summary"].map(textstat.flesch_reading_ease).where(readability["fre"].notna()),
            article_fre=score_texts(chunk["article"])["fre"],
            rouge_lsum=list(map(rouge_lsum, summaries, references)),
            bertscore=bertscore(summaries, references),
            invented_words=[bool(words) for words in map(invented_words, summaries, articles)],
            copied=list(map(copied, summaries, articles)),
            repetition=list(map(repetition, summaries)),
        )

    return in_chunks(written, measure, folder, 256)
