"""Suites, results and statistics for comparing variants."""
