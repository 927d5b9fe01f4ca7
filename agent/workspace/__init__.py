"""The private copy of a project: edits, guards and patches."""
