"""JUnit XML as pytest writes it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from xml.etree.ElementTree import Element

from ...domain.results import CaseResult
from ..stacks import StackReader
from .dialects import Dialect, names_in, not_an_option
from .ids import as_the_runner_names_it

_NAMED = re.compile(r"((?:[\w<>]{1,80}\.){0,12}\w{1,80})(?:: ?|$)")
_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_LINE = re.compile(r"\nE {3}(\w[\w.]{0,200}(?:: .*)?)(?!.)")
_SUITE_ATTRIBUTES = ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"]
_TEST_MODULE = re.compile(r"(?:[\w-]+\.)*(?:test_\w+|\w+_test|(?<=\.)tests)(?:\.[A-Z_]\w*)*")


class Pytest(Dialect):
    name, titles = "pytest", ("pytest", "pytest tests")
    ids_hold_places = True
    hides_failed_attempts = True  # pytest-rerunfailures writes an attempt that failed as an empty entry.

    def wrote(self, case: Element, suite: Element) -> bool:
        """Under `junit_suite_name`. Other runners name a suite after its class, or after themselves."""
        name, owner, title = case.get("name", ""), case.get("classname", ""), suite.get("name", "")
        if list(suite.attrib) == _SUITE_ATTRIBUTES and re.fullmatch(r"[\w.-]*", owner):
            return True
        if not owner:
            return any(each.get("message") in ("collection failure", "collection skipped") for each in case)
        is_others = title.startswith((owner, "nose")) or "timestamp" in case.attrib or name == owner
        return (
            not is_others
            and name.startswith("test")
            and len(owner) < 500
            and bool(_TEST_MODULE.fullmatch(owner))
        )

    def identity(self, case: Element, suites: list[Element], stacks: StackReader) -> tuple[str, str]:
        name, owner, file = names_in(case, suites)
        file, prefix = _owner(owner or name, file)
        return (f"{prefix}::{name}" if owner else prefix), file

    def may_be_retried(self, case: Element, suite: Element) -> bool:
        return True

    def did_not_load(self, said: str, owner: str, text: str) -> bool:
        return said == "collection failure"

    def error(self, declared: str, said: str, text: str) -> tuple[str, str]:
        if phase := _PHASE.match(said):
            said = phase[1]
        elif said == "collection failure":
            said = ["", *_LINE.findall("\n" + text)][-1] or text.rpartition("\n")[2]
        if named := _NAMED.match(said):
            return named[1].rpartition(".")[2], said[named.end() :]
        return ("AssertionError" if said.startswith("assert") else "Error"), said

    def rerun(self, results: Sequence[CaseResult]) -> list[str]:
        return [
            "python",
            "-m",
            "pytest",
            *(not_an_option(as_the_runner_names_it(result.id)) for result in results),
        ]


@lru_cache(maxsize=4096)
def _owner(dotted: str, file: str) -> tuple[str, str]:
    """The file and the start of the node id, which pytest writes as one dotted name."""
    parts = dotted.split(".")
    file = file.replace("\\", "/")
    if file and f"{dotted}.".startswith(file.removesuffix(".py").replace("/", ".") + "."):
        classes = parts[len(re.split(r"[./]", file.removesuffix(".py"))) :]
    else:
        modules = len(parts)
        while modules > 1 and parts[modules - 1].lstrip("_")[:1].isupper():
            modules -= 1
        file, classes = "/".join(parts[:modules]) + ".py", parts[modules:]
    return file, "::".join([file, *classes])
