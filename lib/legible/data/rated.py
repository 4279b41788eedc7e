"""Readers for the data sets that people rated or labelled, against which the study checks its measures."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from legible.data.rows import drop
from legible.data.tables import read_table

SUMMEVAL_CRITERIA = ["consistency", "coherence", "fluency", "relevance"]
_LOOSE_SPACE = re.compile(r" (?=[.,;:!?%)]|n't\b|'(?:s|re|ve|ll|d|m)\b)|(?<=[($]) ")
TIDE_KINDS = ("fragment", "figurative", "literal")
TIDE_RENDERINGS = {"f": "figurative", "l": "literal", "a": "equivalent", "x": "nonsense"}


def read_clear(files: list[Path]) -> pd.DataFrame:
    """CLEAR: `id group text easiness flesch`. Easiness is from teachers' comparisons, `flesch` the authors' own.

    Excerpts with one address, which is often one book, share a group.
    """
    names = {"ID": "id", "Excerpt": "text", "BT_easiness": "easiness", "Flesch-Reading-Ease": "flesch"}
    table = read_table(files[0], header_names=names).rename(columns=names).reset_index(drop=True)
    source = table["URL"].where(table["URL"] != "", table["id"])
    table["group"] = table.groupby(source)["id"].transform("first")
    return table[["id", "group", "text", "easiness", "flesch"]].astype({"easiness": float, "flesch": float})


def read_cefr(files: list[Path]) -> pd.DataFrame:
    """CEFR-SP: `id group split text easiness`, from 6 (level A1) to 1 (C2), the mean of two teachers."""
    parts = []
    for name, split in {"train": "train", "dev": "validation", "test": "test"}.items():
        [file] = [file for file in files if file.stem.endswith(name)]
        table = pd.read_csv(file, sep="\t", names=["text", "first", "second"], quoting=csv.QUOTE_NONE)
        ids = [f"cefr-{name}-{number:04}" for number in table.index]
        columns = {"id": ids, "group": ids, "split": split, "text": table["text"].map(untokenized)}
        parts.append(pd.DataFrame(columns).assign(easiness=7 - (table["first"] + table["second"]) / 2))
    return pd.concat(parts, ignore_index=True)


def untokenized(text: str) -> str:
    """Without the spaces that a tokenizer put around punctuation."""
    return _LOOSE_SPACE.sub("", text.replace("-LRB-", "(").replace("-RRB-", ")"))


def read_tsar(files: list[Path]) -> pd.DataFrame:
    """TSAR 2025: `id group text easiness`, for each paragraph (0) and people's rewrites of it at B1 (1) and A2 (2)."""
    table = pd.read_json(files[0], lines=True, dtype=False)
    table["group"] = table["text_id"].str.partition("-")[0]
    level = table["target_cefr"].str.upper().map({"B1": 1, "A2": 2})
    rewrites = table.assign(text=table["reference"], easiness=level)
    originals = table.drop_duplicates("group").assign(text=lambda rows: rows["original"], easiness=0)
    texts = pd.concat([originals, rewrites]).sort_values(["group", "easiness"], ignore_index=True)
    texts["id"] = texts["group"] + "-" + texts["easiness"].astype(str)
    return texts[["id", "group", "text", "easiness"]]


def read_summeval(files: list[Path]) -> pd.DataFrame:
    """SummEval, a row a summary: `id group system article summary references`, and the experts' mean ratings.

    `system` is the summary's position in its article's list. The texts are tokenized.
    """
    names = {
        "id": "group",
        "text": "article",
        "machine_summaries": "summary",
        "human_summaries": "references",
    }
    frame = pd.read_parquet(files[0]).rename(columns=names)
    frame["references"] = frame["references"].map(list)
    frame = frame.explode(["summary", *SUMMEVAL_CRITERIA], ignore_index=True)
    frame["system"] = frame.groupby("group").cumcount()
    frame["id"] = frame["group"] + "-" + frame["system"].astype(str)
    frame = frame.astype(dict.fromkeys(SUMMEVAL_CRITERIA, float))
    return frame[["id", "group", "system", "article", "summary", "references", *SUMMEVAL_CRITERIA]]


def read_qags(files: list[Path]) -> pd.DataFrame:
    """QAGS's XSum half: `id group article summary supported`, the share of its sentences that most raters accepted."""
    rows = []
    for line in pd.read_json(files[0], lines=True, dtype=False).itertuples():
        sentences = line.summary_sentences
        votes = [np.mean([vote["response"] == "yes" for vote in one["responses"]]) for one in sentences]
        summary = "\n".join(one["sentence"].strip() for one in sentences)
        rows.append((f"qags-{line.Index:03}", line.article, summary, np.mean(np.array(votes) > 0.5)))
    frame = pd.DataFrame(rows, columns=["id", "article", "summary", "supported"])
    frame.insert(1, "group", frame.groupby("article")["id"].transform("first"))
    return frame


def read_tide(files: list[Path]) -> pd.DataFrame:
    """TIDE: `id idiom meaning system kind english korean rendering`.

    `kind` is how the English uses the idiom: as a fragment, or in a figurative or a literal sentence.
    `rendering` is how it came out in Korean: figurative, literal, equivalent (a Korean idiom) or nonsense.
    """
    table = read_table(files[0], header_names=["idiom", "translation"]).reset_index(drop=True)
    first_of_three = table.groupby(table.index // 3).transform("first")
    frame = pd.DataFrame(
        {
            "id": [f"tide-{n:03}" for n in table.index],
            "idiom": first_of_three["idiom"],
            "meaning": first_of_three["meaning"],
            "system": table["source_model"],
            "kind": [TIDE_KINDS[n % 3] for n in table.index],
            "english": table["source_sentence"].str.replace(r"\[\[|\]\]", "", regex=True),
            "korean": table["translation"],
            "rendering": table["afl"].map(TIDE_RENDERINGS),
        }
    )
    return drop(frame, frame["korean"] == "", "no translation", files[0]).reset_index(drop=True)


def read_mqm(files: list[Path]) -> pd.DataFrame:
    """English-Korean MQM: `id english korean penalty accuracy fluency style reference corpus`. 0 is best."""
    names = {"en_source": "english", "ko_target": "korean", "total": "penalty", "ko_reference": "reference"}
    frame = read_table(files[0], header_names=names).rename(columns=names).reset_index(drop=True)
    frame["id"] = [f"mqm-{n:04}" for n in frame.index]
    penalties = dict.fromkeys(["penalty", "accuracy", "fluency", "style"], float)
    return frame[["id", "english", "korean", *penalties, "reference", "corpus"]].astype(penalties)
