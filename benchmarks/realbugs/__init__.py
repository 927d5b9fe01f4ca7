"""Real bugs that maintainers fixed, rebuilt from published source releases."""
