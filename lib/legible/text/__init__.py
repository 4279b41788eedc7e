"""Readability formulas, sentences and words."""
