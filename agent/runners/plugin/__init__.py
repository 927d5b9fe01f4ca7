"""The pytest plugin. It is copied beside the workspace and runs in the project's interpreter.

So it imports only pytest (7 or later) and the standard library of Python 3.9.
"""
