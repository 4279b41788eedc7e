"""Summaries at a requested reading level."""
