"""Finding a project's suites, in its own folder and below, and the one command that runs them all."""

import posixpath
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import UnrunnableTestsError, UsageError
from ..python_env.interpreter import Interpreter, environments_in
from ..workspace.copy import Workspace
from . import registry
from .base import Folder, Framework

_NOT_THE_PROJECT = frozenset(
    {"example", "examples", "sample", "samples", "demo", "demos", "doc", "docs", "template", "templates"}
    | {"fixtures", "__fixtures__", "testdata", "vendor", "third_party", "third-party", "node_modules"}
    | {"thirdparty", "3rdparty", "extern", "external", "subprojects"}
)


class NoRunnerError(UnrunnableTestsError):
    """The user must give the command."""


@dataclass(frozen=True)
class _Found:
    framework: type[Framework]
    folder: Folder
    command: str

    def __str__(self) -> str:
        path = self.folder.path
        return self.command if path == "." else f"(cd {shlex.quote(path)} && {self.command})"


def detect(workspace: Workspace, interpreter: Interpreter | None, python: str) -> tuple[str, str]:
    """The command that the project's own files call for, and a sentence that says so."""
    kinds = dict.fromkeys(each.project_type for each in registry.FRAMEWORKS)
    found = [each for kind in kinds for each in _suites(kind, workspace, interpreter, python)]
    real = [each for each in found if each.framework.has_tests(each.folder)]
    found = real or [each for each in found if each.folder.path == "."]
    if not found:
        raise NoRunnerError(
            f"no tests of a known runner{' and no Python interpreter' * (not python)} were found: "
            "give the command that runs the tests, as in --test-cmd 'make test'"
        )
    choices = list(dict.fromkeys(map(_choice, found)))
    places = {(each.framework.project_type, each.folder.path) for each in found}
    if len(places) < len(choices) or any(map(_has_own_python, found)):
        raise UsageError(f"this project's tests need a choice: give {' or '.join(choices)}")
    command = " && ".join(dict.fromkeys(map(str, found)))
    return command, f"Testing with `{command}`" + "; --test-cmd chooses fewer suites" * (len(places) > 1)


def _suites(
    kind: str, workspace: Workspace, interpreter: Interpreter | None, python: str
) -> Iterator[_Found]:
    frameworks = [each for each in registry.FRAMEWORKS if each.project_type == kind]
    paths = _project_folders(workspace, {name for each in frameworks for name in each.manifests})
    outer: list[_Found] = []
    for path in dict.fromkeys([".", *paths]):
        if any(_reaches(each, path) for each in outer if each.folder.path in paths):
            continue
        # Without a manifest of its own, the top folder has only the tests that belong to no other.
        folder = Folder(workspace, path, () if path in paths else tuple(paths))
        program = posixpath.relpath(python, path) if "/" in python and python[0] != "/" else python
        commands = {each: each.detect(folder, interpreter, program) for each in frameworks}
        replaced = {each.replaces for each, command in commands.items() if command}
        for framework, command in commands.items():
            if command and framework.name not in replaced:
                outer.append(_Found(framework, folder, command))
    # The command of a top folder that has no manifest finds the tests below it as well.
    yield from [each for each in outer if each.folder.path not in paths and kind == "python"] or outer


def _project_folders(workspace: Workspace, manifests: set[str]) -> list[str]:
    """The outer ones first. What lies among the tests is their data."""
    files = (file for file in workspace.files() if file.rpartition("/")[2] in manifests)
    folders = {posixpath.dirname(file) or "." for file in files}
    return sorted(
        (
            path
            for path in folders
            if _NOT_THE_PROJECT.isdisjoint(path.lower().split("/"))
            and not workspace.is_test(f"{posixpath.dirname(path)}/_".lstrip("/"))
        ),
        key=lambda path: (path != ".", path),
    )


def _reaches(suite: _Found, path: str) -> bool:
    inner = posixpath.relpath(path, suite.folder.path)
    is_real = suite.framework.has_tests(suite.folder)
    return is_real and not inner.startswith("..") and suite.framework.reaches(suite.folder, inner)


def _has_own_python(suite: _Found) -> bool:
    """A session has one interpreter, which is looked for in the project's folder and above."""
    folder = suite.folder
    is_inner = suite.framework.project_type == "python" and folder.path != "."
    return is_inner and bool(environments_in(folder.workspace.original / folder.path))


def _choice(suite: _Found) -> str:
    if suite.folder.path == ".":
        return f"--test-cmd {shlex.quote(suite.command)}"
    is_only = suite.framework.project_type == "python"
    return f"--repo {shlex.quote(suite.folder.path)}" if is_only else f"--test-cmd {shlex.quote(str(suite))}"
