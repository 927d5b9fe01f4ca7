"""The parts of a test's id, as in `tests/test_cart.py::TestCart::test_total[empty]`."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

# A bracket within a path, as in app/[id]/page.test.ts, opens no case.
_ID = re.compile(r"((?:[^\[:]+|:(?!:)|\[+[\w.-]*\]+(?=[/.]))*+)(?:::([^\[]*))?(.*)", re.DOTALL)
_DOTTED = re.compile(r"\w+(?:\.\w+){2,}")
_STEP = re.compile(r"::|/| > ")


class CaseId(NamedTuple):
    module: str
    """The file, package or class that the runner files it under."""
    name: str | None
    """Within the module, with the classes or suites around it. None if the id names no more than a module."""
    case: str
    """From the first bracket on: the parameters."""

    @property
    def function(self) -> str:
        """The id that all its cases share."""
        return self.module if self.name is None else f"{self.module}::{self.name}"

    @property
    def owner(self) -> str:
        """The id of its class, or else of its module."""
        return self.function.rpartition("::")[0]

    @property
    def own_name(self) -> str:
        return self.function.rpartition("::")[2]

    @property
    def title(self) -> str:
        """All that follows the module."""
        return "" if self.name is None else self.name + self.case

    @property
    def is_module(self) -> bool:
        return self.name is None


def parse_id(test: str) -> CaseId:
    found = _ID.fullmatch(test)
    assert found
    return CaseId(*found.groups())


def spread(tests: Iterable[str]) -> list[str]:
    """The first case of each function, then the second of each, so that no one test fills a short list."""
    seen: Counter[str] = Counter()
    turns = {}
    for test in tests:
        seen[function := parse_id(test).function] += 1
        turns[test] = seen[function]
    return sorted(turns, key=turns.__getitem__)


def holders(test: str) -> list[str]:
    """The folders, file, classes and function that the test belongs to, and last the test itself."""
    if _DOTTED.fullmatch(test):
        return [".", *(test[: dot.start()] for dot in re.finditer(r"\.", test)), test]
    name = parse_id(test).function
    return list(dict.fromkeys([".", *(name[: step.start()] for step in _STEP.finditer(name)), name, test]))
