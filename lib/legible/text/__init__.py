"""Readability formulas, sentences and words."""

from legible.text.readability import Readability, fre_or_nan, score_text, score_texts
from legible.text.sentences import one_line, split_sentences
from legible.text.syllables import count_syllables, in_dictionary
from legible.text.words import split_words

__all__ = [
    "Readability",
    "count_syllables",
    "fre_or_nan",
    "in_dictionary",
    "one_line",
    "score_text",
    "score_texts",
    "split_sentences",
    "split_words",
]
