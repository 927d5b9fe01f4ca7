"""The frameworks that run in the project's Python, through a plugin of ours."""
