"""The project's Python: finding it, and a private environment that imports the copy."""
