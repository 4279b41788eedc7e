"""Profiles, stored stages, tables, figures and the command line."""
