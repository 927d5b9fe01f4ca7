"""Product reviews for a small shop."""
