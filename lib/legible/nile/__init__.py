"""Inference through generated explanations."""
