"""How good generated explanations are, and whether they recite their training rows."""

import re
import zlib
from pathlib import Path

import pandas as pd
from sacrebleu import sentence_chrf

from legible.nile.controls import shuffled
from legible.nile.processors import LABELS

RUN_OF_WORDS = 7
WITHHELD = "(withheld: it repeats seven words of a training text)"
# Both are a language model's, and apply to a text by its checksum: blind labels, and English glosses.
LABELS_FILE, GLOSSES = (Path(__file__).with_name(f"explanation_{name}.csv") for name in ("labels", "glosses"))


def checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def _runs(text: str) -> set[tuple[str, ...]]:
    return set(zip(*(_words(text)[start:] for start in range(RUN_OF_WORDS)), strict=False))


def explanation_of(rows: pd.DataFrame, labels: pd.Series) -> pd.Series:
    return rows["t_e"].where(labels == LABELS[0], rows["t_c"])


def explanation_quality(rows: pd.DataFrame, in_fold: pd.DataFrame, learned: pd.Series) -> pd.DataFrame:
    """Scores from 0 to 100 for the right label's explanation of each row, and no text.

    `in_fold` are rows that their generator was trained on, and `learned` all the training rows' explanations.
    Two floors join them: `copy` repeats the input, and `unrelated` is another pair's gold explanation.
    """
    sources = {
        "generated": rows.assign(text=explanation_of(rows, rows["label"])),
        "gold": rows.assign(text=rows["explanation"]),
        "copy": rows.assign(text=rows["premise"] + " " + rows["hypothesis"]),
        "unrelated": rows.assign(text=shuffled(rows.assign(t_e=rows["explanation"]))["t_e"]),
        "in_fold": in_fold.assign(text=explanation_of(in_fold, in_fold["label"])),
    }
    texts = pd.concat(sources, names=["source"]).reset_index("source").query("explanation != ''")
    words, known = texts["text"].map(_words), set(learned.map(_words))
    return texts[["source", "id", "group"]].assign(
        crc32=texts["text"].map(checksum),
        chrf=[sentence_chrf(row.text, [row.explanation]).score for row in texts.itertuples()],
        # Saying nothing is no better than looping.
        repeated_words=words.map(lambda text: 100 - 100 * len(set(text)) / max(len(text), 1)),
        recited=words.map(lambda text: 100.0 * (text in known)),
    )


def without_recitals(examples: pd.DataFrame, learned: pd.Series) -> pd.DataFrame:
    """What a generator writes for our own sample may hold someone else's words, which are not ours to publish."""
    known = set().union(*map(_runs, learned))
    written = examples.filter(["t_e", "t_c", "explanation", "alternative"]).map(
        lambda text: WITHHELD if _runs(text) & known else text
    )
    return examples.assign(**written.to_dict("series"))


def glossed(texts: pd.Series) -> pd.Series:
    """A Korean text that the published run wrote is followed by its English gloss."""
    glosses = texts.map(checksum).map(pd.read_csv(GLOSSES).set_index("crc32")["english"])
    return texts + glosses.map(" ({})".format, na_action="ignore").fillna("").astype(str)
