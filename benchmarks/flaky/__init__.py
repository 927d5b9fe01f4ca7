"""Flaky tests, each with a right fix and one that only halves its rate."""
