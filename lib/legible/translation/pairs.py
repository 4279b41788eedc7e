"""What a detector is given: `english` and `korean`, and where they are known the `figure` and its `meaning`.

`damaged` is the answer, and intervals resample by `group`.
"""

import re
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd

from legible.data.corpora import load_korean, load_nli
from legible.data.rated import read_mqm, read_tide
from legible.data.rows import SAMPLE

TEXTS = ("english", "korean", "figure", "meaning")
PRONOUNS = r"\b(an?|the|to|one|someone|somebody|my|your|his|her|its|our|their|s)\b"


def words_only_in(text: str, other: str) -> str:
    """The words of `text` that are left when those that it shares with `other`, in order, are taken out."""
    words = text.split()
    edits = SequenceMatcher(None, words, other.split(), autojunk=False).get_opcodes()
    return " ".join(word for edit, start, end, *_ in edits if edit != "equal" for word in words[start:end])


def hypothesis_pairs(english: pd.DataFrame, korean: pd.DataFrame) -> pd.DataFrame:
    """Each row's hypothesis with its translation, and again with its literal one if that differs (`paired`).

    The premise that a hypothesis follows from says it in plain words, so the two differ by figure and meaning.
    """
    english = english[english["id"].isin(korean["id"])]  # Korean may have lost rows that leak
    korean = korean.set_index("id").loc[english["id"]]
    plain = (
        english.query("label == 'entailment'")
        .drop_duplicates("hypothesis")
        .set_index("hypothesis")["premise"]
    )
    both = list(zip(english["hypothesis"], english["hypothesis"].map(plain.to_dict().get), strict=True))
    natural = english.filter(["id", "type", "split", "group", "fold"]).assign(
        english=english["hypothesis"],
        korean=korean["hypothesis"].to_numpy(),
        figure=[words_only_in(text, premise) if pd.notna(premise) else "" for text, premise in both],
        meaning=[words_only_in(premise, text) if pd.notna(premise) else "" for text, premise in both],
        damaged=False,
    )
    literal = natural.assign(
        korean=korean.get("hypothesis_literal", korean["hypothesis"]).to_numpy(), damaged=True
    )
    paired = literal["korean"] != natural["korean"]
    return pd.concat([natural.assign(paired=paired), literal[paired].assign(paired=True)], ignore_index=True)


def sample_pairs() -> pd.DataFrame:
    """`hypothesis_pairs` of the built-in sample."""
    english = load_nli("sample", list(SAMPLE))
    return hypothesis_pairs(english, load_korean("sample", list(SAMPLE), english))


def idiom_key(idiom: str) -> str:
    """An idiom without its articles, possessives and verb endings, so that two spellings of it meet."""
    words = re.findall(r"[a-z]+", re.sub(PRONOUNS, " ", idiom.lower()))
    return " ".join(re.sub(r"(?<=...)(ing|ed|es|e|s)$", "", word) for word in words)


def tide_pairs(files: list[Path], corpus: pd.DataFrame) -> pd.DataFrame:
    """TIDE's figurative sentences. An idiom is `seen` if it, or a longer or shorter form, is in training rows."""
    rows = read_tide(files).query("kind == 'figurative'")
    learned = set(corpus["idiom"][corpus["split"] != "test"].map(idiom_key)) - {""}

    def seen(idiom: str) -> bool:
        forms = [sorted((idiom_key(idiom), other), key=len) for other in learned]
        return any(short == long or " " in short and f" {short} " in f" {long} " for short, long in forms)

    return rows[["id", "system", "english", "korean", "meaning"]].assign(
        figure=rows["idiom"],
        group=pd.factorize(rows["idiom"])[0],
        damaged=rows["rendering"] == "literal",
        seen=rows["idiom"].map(seen),
    )


def mqm_pairs(files: list[Path]) -> pd.DataFrame:
    """Nearly every translation has some penalty, so the worse half counts as damaged."""
    rows = read_mqm(files)
    return rows[["id", "english", "korean"]].assign(
        figure="",
        meaning="",
        group=pd.factorize(rows["english"])[0],
        damaged=rows["penalty"] > rows["penalty"].median(),
    )
