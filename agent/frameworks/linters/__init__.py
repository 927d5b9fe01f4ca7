"""Linters and type checkers as the command."""
