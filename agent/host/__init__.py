"""This machine: processes, files, locks, git, settings and secrets."""
