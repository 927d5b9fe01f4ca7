"""Choosing the tests that a fix has to make pass."""

import difflib
import os
import posixpath
import re
from collections.abc import Sequence

from ..domain.ids import holders, parse_id
from ..domain.results import SuiteRun, blocks_everything
from ..domain.text import counted, headline
from ..errors import UnrunnableTestsError, UsageError
from ..workspace.copy import Workspace


def choose_targets(run: SuiteRun, requested: Sequence[str]) -> list[str]:
    """The failing tests among those requested, or among all. A request may be a folder, file or class."""
    if not requested:
        return run.having("failed")
    chosen = set(tests_named(run, requested))
    if all(run.results[test].status == "skipped" for test in chosen):
        raise UnrunnableTestsError(f"{requested[0]} is skipped, so it cannot show that a fix works")
    return [test for test in run.having("failed", "flaky") if test in chosen]


def tests_named(run: SuiteRun, requested: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(test for request in requested for test in _tests_named(run, request)))


def modules_named(workspace: Workspace, requested: Sequence[str]) -> list[str]:
    """What to choose so that the files of these tests run; nothing unless each names a file or folder."""
    files = []
    for request in requested:
        written = parse_id(request.strip()).module.replace("\\", "/").removesuffix("/...")
        path = os.path.relpath(workspace.original / written, workspace.original)
        within = [
            file for file in workspace.files() if file.startswith(f"{path}/") and workspace.is_test(file)
        ]
        if not (found := [path] if workspace.is_visible(path) else within):
            return []
        files += found
    # unittest knows a file by its module, from whichever folder it starts in.
    packages = (file.removesuffix(".py").split("/") for file in files if file.endswith(".py"))
    dotted = [".".join(parts[start:]) for parts in packages for start in range(len(parts))]
    return list(dict.fromkeys([*files, *dotted]))


def _tests_named(run: SuiteRun, request: str) -> list[str]:
    if request in run.results:
        return [request]
    written = parse_id(request.strip()).module
    path, rest = posixpath.normpath(written.replace("\\", "/")), request.strip().removeprefix(written)
    # An absolute path, or one from the top of a larger repository, ends with the path that we know.
    parts = path.split("/")
    is_file = path.startswith("/") or bool(posixpath.splitext(path)[1])
    names = ["/".join(parts[start:]) + rest for start in range(len(parts) if is_file else 1)]
    for name in names:
        modules = (each for each in holders(name) if parse_id(each).is_module and each in run.results)
        unloaded = [module for module in modules if run.results[module].status in ("failed", "skipped")]
        if tests := run.within(name) or unloaded:
            return tests
    # Go calls a subtest TestTotal/empty, and a package ./cart/...
    if wider := re.fullmatch(r"((?:.*::)?(?:Test|Fuzz)\w*)/.+|(.+)/\.\.\.", request.strip()):
        return _tests_named(run, wider[1] or wider[2])
    tests = [
        test
        for test in run.results
        if re.search(rf"(?:::|[/.]| > ){re.escape(names[0])}(?:$|::|[\[./])", test)
    ]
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
    return all(parse_id(test).is_module for test in run.results)
