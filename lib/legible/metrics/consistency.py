"""Whether an article supports a summary. Each judge gives 0 to 1, and 0 to a summary with no sentence."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.feature_extraction.text import CountVectorizer
from transformers import AutoModelForSequenceClassification

from legible.metrics.questions import UNIEVAL, asker
from legible.models.batches import Scorer, over_texts
from legible.models.device import choose_precision
from legible.models.hub import ModelError
from legible.models.loading import load_model, load_tokenizer
from legible.text import split_sentences

QUESTION = (  # in the form of Flan-T5's own entailment tasks
    '{article}\n\nBased on the paragraph above can we conclude that "{summary}"?\n\n'
    "OPTIONS:\n- Yes\n- It's impossible to say\n- No"
)
LABELS = {"entailment": "entailment", "factcc": "correct"}  # of the judges that are classifiers


def label_place(config: Any, judge: str) -> int:
    """Where the judge's label stands among a classifier's. Entailment models differ in their order."""
    places = {name.lower(): place for place, name in config.id2label.items()}
    if LABELS[judge] not in places:
        raise ModelError(
            f"The {judge} judge needs a model with the label {LABELS[judge]!r}, and this one has: "
            f"{', '.join(places)}. Change consistency_model or consistency_judge."
        )
    return places[LABELS[judge]]


def evidence_for(claims: list[str], sentences: list[str], size: int = 3) -> list[str]:
    """For each claim, the `size` sentences that together cover most of its rarer words, in their own order."""
    counter = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, 2), binary=True)
    has, found = counter.fit_transform(sentences).toarray(), []
    for wanted in counter.transform(claims).toarray() / np.sqrt(has.sum(0)):
        chosen: list[int] = []
        for _ in range(min(size, len(sentences))):
            cover = has @ wanted
            cover[chosen] = -1
            chosen.append(cover.argmax())
            wanted = wanted * (1 - 0.7 * has[chosen[-1]])  # a word that is covered already counts for less
        found.append(" ".join(sentences[place] for place in sorted(chosen)))
    return found


def _classifier(model: Path, judge: str, precision: str) -> Scorer:
    dtype = getattr(torch, choose_precision(precision))
    tokenizer, network = load_tokenizer(model), load_model(model, AutoModelForSequenceClassification, dtype)
    place = label_place(network.config, judge)

    def chance(batch: Any) -> torch.Tensor:
        return network(**batch).logits.float().softmax(-1)[:, place]

    return lambda claims, articles: over_texts(chance, tokenizer, articles, claims, max_length=512)


def consistency_scorer(judge: str, model: Path, precision: str = "auto") -> Scorer:
    """Our two judges read each sentence beside its evidence, and multiply the chances that they are supported.

    They trust a sentence that is the article's own. FactCC and UniEval read a sentence beside the article's start
    and take the mean, as their authors do.
    """
    ours = judge in ("question", "entailment")
    if judge in LABELS:
        supported = _classifier(model, judge, precision)
    elif ours:
        supported = asker(model, QUESTION, precision, others=("No", "It's impossible to say"))
    else:
        supported = asker(model, UNIEVAL["consistency"], precision)

    def score(summaries: Sequence[str], articles: Sequence[str]) -> np.ndarray:
        rows = []
        for row, (summary, article) in enumerate(zip(summaries, articles, strict=True)):
            claims, sentences = split_sentences(summary), split_sentences(article)
            if claims and sentences:
                premises = evidence_for(claims, sentences) if ours else [article] * len(claims)
                quoted = [ours and claim in sentences for claim in claims]
                rows += [(row, *parts) for parts in zip(claims, premises, quoted, strict=True)]
        pairs = pd.DataFrame(rows, columns=["row", "claim", "premise", "quoted"]).assign(score=1.0)
        if len(asked := pairs[~pairs["quoted"].astype(bool)]):
            pairs.loc[asked.index, "score"] = supported(asked["claim"].tolist(), asked["premise"].tolist())
        scores = pairs.groupby("row")["score"].agg("prod" if ours else "mean")
        return scores.reindex(range(len(summaries)), fill_value=0).to_numpy(float)

    return score
