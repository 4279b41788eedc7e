"""How good explanations are, against the gold ones."""

from pathlib import Path

import numpy as np
import pandas as pd
from sacrebleu import sentence_chrf

from legible.metrics.overlap import bertscorer
from legible.nile.controls import with_gold
from legible.nile.probes import shuffled
from legible.nile.processors import LABELS


def repeated_words(text: str) -> float:
    """The share of a text's words that it has used before. Saying nothing is no better than looping."""
    words = text.split()
    return 1 - len(set(words)) / len(words) if words else 1.0


def explanation_quality(sources: dict[str, pd.DataFrame], judge: Path, layer: int) -> pd.DataFrame:
    """A row for each source's explanation of each pair's right label, from 0 to 100. It holds no text.

    Two floors join the sources: `copy` repeats the input, and `unrelated` is another pair's gold explanation.
    """
    pairs = next(iter(sources.values()))
    copy = pairs["premise"] + " " + pairs["hypothesis"]
    floors = {"copy": pairs.assign(t_e=copy, t_c=copy), "unrelated": shuffled(with_gold(pairs))}
    rows = pd.concat([own.assign(source=name) for name, own in (sources | floors).items()], ignore_index=True)
    rows = rows.assign(text=np.where(rows["label"] == LABELS[0], rows["t_e"], rows["t_c"]))
    rows = rows[rows["explanation"] != ""]
    written, gold = rows["text"].tolist(), rows["explanation"].tolist()
    return rows[["source", "id"]].assign(
        chrf=[sentence_chrf(text, [own]).score for text, own in zip(written, gold, strict=True)],
        bertscore=100 * bertscorer(judge, layer)(written, gold),
        repeated_words=100 * rows["text"].map(repeated_words),
        duplicate=100.0 * rows.duplicated(["source", "text"]),
    )
