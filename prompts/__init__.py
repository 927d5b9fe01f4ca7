"""Prompt variants, one folder each."""
