"""Collecting and analysing best-worst judgements."""
