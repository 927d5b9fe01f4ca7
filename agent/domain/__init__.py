"""Tests, failures, suspects, changes and outcomes: plain types with no I/O."""
