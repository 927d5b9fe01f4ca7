"""Choosing the tests that a fix has to make pass."""

import difflib
import posixpath
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ..errors import UnrunnableTestsError, UsageError
from ..text import counted, headline
from ..workspace.copy import Workspace
from .results import Failure, SuiteRun, blocks_everything, holds

_NO_MODULE = re.compile(r"No module named '(\w+)[\w.]*'")
_NO_PACKAGE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)")
_PLUGIN_FIXTURES = {
    "mocker": "pytest-mock",
    "benchmark": "pytest-benchmark",
    "httpx_mock": "pytest-httpx",
    "requests_mock": "requests-mock",
}


def choose_targets(run: SuiteRun, requested: Sequence[str]) -> list[str]:
    """The failing tests among those requested, or among all. A request may be a folder, file or class."""
    if not requested:
        return run.having("failed")
    chosen = set()
    for request in requested:
        tests = _tests_named(run, request)
        if all(run.results[test].status == "skipped" for test in tests):
            raise UnrunnableTestsError(f"{request} is skipped, so it cannot show that a fix works")
        chosen.update(tests)
    return [test for test in run.having("failed", "flaky") if test in chosen]


def missing_dependency(failure: Failure, workspace: Workspace) -> str | None:
    """The third-party package whose absence caused this failure. A misspelt import is a bug, not that."""
    if failure.type == "FixtureLookupError":
        return next(
            (plugin for name, plugin in _PLUGIN_FIXTURES.items() if f"'{name}'" in failure.message), None
        )
    if package := _NO_PACKAGE.search(failure.message):
        return package[1]
    found = _NO_MODULE.search(failure.message)
    if not found or failure.type not in ("ModuleNotFoundError", "ImportError", "Error"):
        return None
    module = found[1]
    parts = (part for file in workspace.files() if file.endswith(".py") for part in Path(file).parts)
    known = {part.removesuffix(".py") for part in parts} | sys.stdlib_module_names
    if module in known or "." in found[0]:
        return None
    is_misspelt = difflib.get_close_matches(module, known, cutoff=0.85)
    return None if is_misspelt and not _is_declared(module, workspace) else module


def _is_declared(module: str, workspace: Workspace) -> bool:
    lists = [*workspace.root.glob("requirements*.txt"), *workspace.root.glob("pyproject.toml")]
    return any(re.search(rf"(?i)\b{module}\b".encode(), file.read_bytes()) for file in lists)


def _tests_named(run: SuiteRun, request: str) -> list[str]:
    if request in run.results:
        return [request]
    path, separator, rest = request.strip().partition("::")
    path = posixpath.normpath(path.replace("\\", "/"))
    # An absolute path, or one from the top of a larger repository, ends with the path that we know.
    parts = path.split("/")
    is_file = path.startswith("/") or path.endswith(".py")
    names = ["/".join(parts[start:]) + separator + rest for start in range(len(parts) if is_file else 1)]
    for name in names:
        tests = [test for test, result in run.results.items() if holds(name, test) or name == result.file]
        tests = tests or [
            test for test in run.having("failed", "skipped") if "::" not in test and holds(test, name)
        ]
        if tests:
            return tests
    tests = [test for test in run.results if re.search(rf"(?:::|/){re.escape(names[0])}(?:$|::|\[)", test)]
    if tests := tests or [test for test in run.results if blocks_everything(test) and _hides_tests(run)]:
        return tests
    if run.unreached:
        raise UnrunnableTestsError(
            f"the run ended before {counted(run.unreached, 'test')}, and {request} has no result"
        )
    close = difflib.get_close_matches(request[:300], run.having("failed")[:1000], n=1)
    hint = f"; did you mean {close[0]}?" if close else ""
    raise UsageError(f"`{run.command}` runs no test named {headline(request, 300)}{hint}")


def _hides_tests(run: SuiteRun) -> bool:
    return not any("::" in test for test in run.results)
