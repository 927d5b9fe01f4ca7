"""Formatters, linters and type checkers: as the test command, and as judges of a patch."""
