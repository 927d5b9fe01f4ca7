"""Suspects and run-time values, and packing them into a prompt."""
