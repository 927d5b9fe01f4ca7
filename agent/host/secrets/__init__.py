"""Finding the secrets that the masker has to know."""
