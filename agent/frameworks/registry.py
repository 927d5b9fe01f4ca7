"""The frameworks that there are, and choosing a project's command among them."""

import shlex

from ..domain.errors import UnrunnableTestsError, UsageError
from ..domain.results import SuiteRun
from ..python_env.interpreter import Interpreter
from ..workspace.copy import Workspace
from .base import Framework, PlainCommand
from .go.framework import GoTest
from .junit.framework import JUnit
from .junit.jvm import Gradle, Maven
from .linters.node import ESLint, Tsc
from .linters.python import Mypy, Ruff
from .node.jest import Jest
from .node.mocha import Mocha
from .node.nodetest import NodeTest
from .node.vitest import Vitest
from .python.pytest import Pytest
from .python.unittest import Django, Unittest
from .rust.framework import CargoTest

FRAMEWORKS: list[type[Framework]] = [
    Pytest,
    Unittest,
    Django,
    GoTest,
    CargoTest,
    Maven,
    Gradle,
    Jest,
    Vitest,
    Mocha,
    NodeTest,
    JUnit,
    Mypy,
    Ruff,
    Tsc,
    ESLint,
]
"""Where one command runs several, the first here names the run."""


def register(framework: type[Framework]) -> None:
    """Add a framework from outside this package, for the runs that start after this."""
    FRAMEWORKS.insert(0, framework)


def framework_of(run: SuiteRun) -> type[Framework]:
    return next((each for each in FRAMEWORKS if each.name == run.kind), PlainCommand)


def detect(workspace: Workspace, interpreter: Interpreter | None, python: str) -> tuple[str, str]:
    """The command that the project's own files call for, and a sentence that says so."""
    found = {each: command for each in FRAMEWORKS if (command := each.detect(workspace, interpreter, python))}
    commands = list(dict.fromkeys(found.values()))
    if not commands:
        if not python:
            raise UnrunnableTestsError("no tests and no Python interpreter were found: give --test-cmd")
        return Pytest.command(python), "No test runner was recognised, so the usual one is tried"
    preferred = [command for each, command in found.items() if each.is_default] or commands
    flags = " or ".join(f"--test-cmd {shlex.quote(each)}" for each in commands if preferred != [each])
    if len(preferred) > 1:
        raise UsageError(f"this project has several test runners: choose with {flags}")
    return preferred[0], f"Testing with `{preferred[0]}`" + f"; for its other tests give {flags}" * bool(
        flags
    )
