"""Translating a data set."""
