"""Grouping many failures by their cause."""
