"""What sets each of Node's test runners apart. Its part inside Node is the file of its name in reporters/."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from ...domain.results import Failure
from ...domain.text import literal_pattern
from ...host.process import Execution
from ..base import Folder, RunPlan
from ..events import Recording
from . import reports
from .framework import NodeFramework, files_of, titles_of
from .package import Package

_THRESHOLD = re.compile(r'Jest: ("[^"\n]+" coverage threshold for \w+) .*not met.*')

_SCRIPT = re.compile(r".*\.[cm]?[jt]s")
_IMPORTS_IT = re.compile(r"""["']node:test["']""")
_TAKES_VALUE = ("-r", "--require", "--import", "--loader", "--conditions", "-C", "--env-file")


class Jest(NodeFramework):
    name = "jest"

    def read(self, plan: RunPlan, execution: Execution, recording: Recording) -> None:
        super().read(plan, execution, recording)
        for missed in _THRESHOLD.finditer(execution.output) if self.name in recording.frameworks else ():
            failure = self.suite.sanitizer.failure(Failure(type="CoverageTooLow", message=missed[0]))
            recording.add_stray(self.suite.sanitizer.text(missed[1]), failure)


class Vitest(NodeFramework):
    name = "vitest"
    arguments = " run"

    def against_watching(self, words: Sequence[str]) -> list[str]:
        return [] if {"run", "--run"}.intersection(words) else ["--run"]


class Mocha(NodeFramework):
    name = "mocha"
    name_option = "--grep"
    cases_in = staticmethod(reports.of_mocha)


class NodeTest(NodeFramework):
    name = "node:test"
    cases_in = staticmethod(reports.of_node)

    @classmethod
    def without_script(cls, folder: Folder, package: Package) -> str | None:
        tests = (file for file in folder.files() if _SCRIPT.fullmatch(file) and folder.is_test(file))
        return "node --test" if any(_IMPORTS_IT.search(folder.text(file)) for file in tests) else None

    def command_for(self, tests: Sequence[str], python: str) -> str:
        """Node reads no option after a file's name, so the script's own words are put together anew."""
        words = self._package.words_behind(self.suite.command)
        if words[:1] != ["node"] or "--test" not in words:
            return self.suite.command
        options = [
            word
            for before, word in pairwise(words)
            if before in _TAKES_VALUE
            or (word.startswith("-") and not word.startswith(("--test-", "--watch")))
        ]
        # A subtest runs only if the test around it does.
        outermost = dict.fromkeys(titles[0] for titles in titles_of(tests))
        patterns = (f"--test-name-pattern=^{literal_pattern(title)}$" for title in outermost)
        return shlex.join(["node", *options, *patterns, *files_of(tests)])
