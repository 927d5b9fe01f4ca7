"""One module per command; each has a `register` function and imports heavy code lazily."""
