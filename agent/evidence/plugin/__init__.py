"""Runs inside the project's own pytest: standard library only, Python 3.9 and pytest 7 or later."""
