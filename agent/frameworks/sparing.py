"""Leaving out of a rerun the steps that cannot bear on it: a build that stands, and the other suites."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..domain.ids import parse_id
from ..domain.results import linter_of
from ..host.temp import remove_tree
from .base import RunPlan, Suite
from .commands import Script
from .shims import shell_source

Place = tuple[Script, int]
"""A step: its script, and where it starts there."""


class Sparing:
    """What the earlier runs of one command have shown of its steps."""

    def __init__(self, suite: Suite) -> None:
        self._top, self._builds = suite.workspace.top, suite.environment.folder / "builds"
        self._reported: Mapping[Place, set[str]] = {}
        self._is_same_tree = False
        self.is_safe = True
        """False once the chosen tests have turned out to need a step that was left out."""

    def forget_tree(self) -> None:
        self._is_same_tree = False
        self.forget_builds()

    def forget_builds(self) -> None:
        remove_tree(self._builds)

    def learn(self, reported: Mapping[Place, set[str]]) -> None:
        """From a whole run: for each check that ended, the modules whose tests it reported."""
        self._reported, self._is_same_tree = reported, True

    def needless(self, only: Sequence[str] | None) -> dict[Place, bool]:
        """The checks that hold none of these tests. Each says if it is sure that they need nothing of it."""
        wanted = {parse_id(test).module for test in only or ()}
        is_placed = wanted and wanted <= set().union(*self._reported.values())
        if not (self.is_safe and is_placed) or any(map(linter_of, only or ())):
            return {}
        return {place: self._is_same_tree for place, own in self._reported.items() if wanted.isdisjoint(own)}

    def build_word(self, folder: Path, plan: RunPlan | None = None) -> str:
        """What goes before a name and a build, in the run of this folder. `plan` is for the user's own.

        Those of the user's may be checks as well, so they are always made where they are being judged.
        """
        may_skip = plan is None or (plan.is_rerun and not any(map(linter_of, plan.only or ())))
        self._builds.mkdir(exist_ok=True)
        known = {"run": folder, "top": self._top, "builds": self._builds, "may_skip": "1" * may_skip}
        file = folder / ("build" if plan else "own-build")
        head = " ".join(f"{name}={shlex.quote(str(value))}" for name, value in known.items())
        file.write_text(f"#!/bin/sh\n{head}\n{shell_source('nested', 'build')}", errors="surrogateescape")
        file.chmod(0o755)
        return shlex.quote(str(file))
