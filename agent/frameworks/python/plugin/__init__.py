"""Our plugin for pytest and unittest. It is copied beside the workspace and runs in the project's Python.

So it imports only the standard library of Python 3.9, and its modules for pytest need pytest 7 or later.
"""
