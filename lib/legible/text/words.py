"""What counts as a word."""

import re
import unicodedata

_INVISIBLE = re.compile("[\u00ad\u0300-\u036f\u200b-\u200f\u2060\ufe00-\ufe0f\ufeff]")
_PLAIN = str.maketrans("’‘ʼ\u2010", "'''-")
# Penn Treebank tokenizing writes "do n't" and "queen 's", and spells out its brackets.
_CLITIC = re.compile(r" (?<=\w )(?=(?:n't|'(?:s|d|m|re|ve|ll))(?![\w'-]))")
_BRACKET = re.compile(r"-[lr][rsc]b-", re.IGNORECASE)
_WRAPPED_HYPHEN = re.compile(r"-(?<=\w-)\r?\n[ \t]*(?=\w)")
# Dotted initials, or letters and digits with the separators inside a number.
_PART = r"(?:(?:[A-Za-z]|Ph)(?:\.[A-Za-z](?![^\W_]))++\.?|[^\W_]++(?:(?<=\d)[.,:]\d[^\W_]*+)*+)"
# The first branch is only a short cut for plain words.
_WORD = re.compile(rf"[A-Za-z]++(?=[ ,])|{_PART}(?:['-]{_PART})*+")


def clean(text: str) -> str:
    """Compose accents and drop invisible characters, so that texts which look alike count alike."""
    if not isinstance(text, str):
        raise TypeError(f"text must be a string, not {type(text).__name__}")
    return text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFC", text))


def plain(text: str) -> str:
    """`clean`, with ligatures, full-width letters and curly apostrophes in their plain forms."""
    text = clean(text)
    return text if text.isascii() else unicodedata.normalize("NFKC", text.replace("™", "")).translate(_PLAIN)


def split_words(text: str) -> list[str]:
    """The words, without punctuation around them. "don't", "well-known", "U.S." and "3.50" are one each."""
    text = plain(text)
    if not text.isprintable():
        text = " ".join(_WRAPPED_HYPHEN.sub("-", text).split())
    if "'" in text:
        text = _CLITIC.sub("", text)
    if "b-" in text or "B-" in text:
        text = _BRACKET.sub(" ", text)
    return _WORD.findall(text)
