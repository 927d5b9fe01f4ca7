"""Default settings, provider profiles and example suites."""
