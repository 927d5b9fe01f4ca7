"""Finding cases in a project's own history: small fixes that came with tests."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..domain.file_names import is_configuration, is_test_file
from ..domain.results import SuiteRun
from ..domain.text import headline
from ..errors import UnrunnableTestsError, UsageError
from ..frameworks.registry import framework_of
from ..host.git import git
from ..host.settings import Settings
from ..host.temp import TempFolder
from ..project import Project
from .checkout import check_out, commit_id

_PROSE = re.compile(r"(?i)^docs?/|\.(md|rst|adoc|txt)$|(^|/)(changelog|changes|history|news|authors)$")


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    subject: str


class UnfitCommitError(Exception):
    """Says why a commit makes no case."""


def candidates(repo: Path, rev: str, max_commits: int, max_lines: int) -> list[Commit]:
    """Newest first, the commits that change tests and from 1 to `max_lines` lines of source."""
    options = ["--no-merges", "--no-renames", "--no-show-signature", "--relative", "--numstat", "-z"]
    options += [f"--max-count={max_commits}", "--format=%x00%x00%H%x00%P%x00%s"]
    log = os.fsdecode(git(repo, "log", *options, commit_id(repo, rev), "--"))
    found = []
    for entry in re.split("\0\0(?=[0-9a-f]{40,64}\0)", log)[1:]:
        commit, parent, subject, *changes = entry.split("\0")
        has_tests, lines = False, 0
        for change in filter(str.strip, changes):
            added, removed, path = change.lstrip("\n").split("\t", 2)
            if is_test_file(path):
                has_tests = True
            elif not (_PROSE.search(path) or is_configuration(path)):
                # git counts no lines in a binary file, and the loop could not mend one.
                lines += max_lines + 1 if added == "-" else max(int(added), int(removed))
        if parent and has_tests and 0 < lines <= max_lines:
            found.append(Commit(commit, parent, subject))
    return found


def fixed_tests(repo: Path, commit: Commit, settings: Settings) -> list[str]:
    """The tests that fail twice on the parent's source and pass on the commit's.

    Empty if the command gives no report, and as a whole goes from failing to passing.
    """
    before = _run(repo, commit.parent, commit.id, settings)
    if not before.having("failed"):
        raise UnfitCommitError("its tests do not fail without its source change")
    after = _run(repo, commit.id, "", settings)
    fixed = [test for test in before.having("failed") if _passes(test, before, after)]
    if not fixed:
        raise UnfitCommitError("the tests that fail before it do not pass after it")
    if broken := [test for test in before.having("passed") if after.failure_of(test)]:
        raise UnfitCommitError(f"it breaks {broken[0]}")
    return fixed if framework_of(before).itemizes else []


def _passes(test: str, before: SuiteRun, after: SuiteRun) -> bool:
    failure = before.failure_of(test)
    if failure and failure.kind == "collection":
        statuses = {after.results[name].status for name in after.within(test)}
        return "passed" in statuses and "failed" not in statuses
    return after.passed(test)


def _run(repo: Path, rev: str, tests_from: str, settings: Settings) -> SuiteRun:
    folder = TempFolder(repo)
    try:
        checkout = check_out(repo, rev, tests_from, folder.path, settings)
        with Project(checkout.root, checkout.adapt(settings)) as project:
            run = project.runner.baseline()
            failed = run.having("failed")
            if tests_from and failed and any(map(project.runner.run(failed).passed, failed)):
                raise UnfitCommitError("its tests fail only sometimes, or only within the whole suite")
            return run
    except (UnrunnableTestsError, UsageError) as error:
        raise UnfitCommitError(f"its tests cannot run: {headline(str(error), 200)}") from error
    finally:
        folder.remove()
