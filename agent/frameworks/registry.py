"""The frameworks that there are."""

from ..domain.results import SuiteRun
from .base import Framework, PlainCommand
from .go.framework import GoTest
from .junit.cmake import CMake
from .junit.framework import LISTED, JUnit
from .linters.node import ESLint, Tsc
from .linters.python import Mypy, Ruff
from .node.runners import Jest, Mocha, NodeTest, Vitest
from .python.runners import Django, Pytest, Unittest
from .rust.framework import CargoTest

FRAMEWORKS: list[type[Framework]] = [
    Pytest,
    Unittest,
    Django,
    GoTest,
    CargoTest,
    *LISTED,
    CMake,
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
