"""Vitest. Its part inside Node is reporters/vitest.cjs."""

from collections.abc import Sequence

from .framework import NodeFramework


class Vitest(NodeFramework):
    name = "vitest"
    arguments = " run"

    def against_watching(self, words: Sequence[str]) -> list[str]:
        return [] if {"run", "--run"}.intersection(words) else ["--run"]
