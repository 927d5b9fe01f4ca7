"""What each runner means by its JUnit XML: its ids, its errors, its retries, and how to rerun a test."""

import re
from collections.abc import Sequence
from functools import lru_cache
from xml.etree.ElementTree import Element

from ...domain.ids import parse_id
from ...domain.results import MESSAGE_LIMIT, CaseResult
from ...domain.text import literal_pattern
from ..stacks import MAX_TRACE, StackReader
from .ids import SCRIPT, as_the_runner_names_it

_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_GO_TEST = re.compile(r"Test|Example|Fuzz")
_METHOD = re.compile(r"[^\W\d][^\s(\[]*(?:[(\[].*)?|\w.*\(\)", re.DOTALL)

_NAMED = re.compile(
    r"((?:[\w$]{1,80}\.){0,12}(?:[A-Z][\w$]{0,80})?(?:Error|Exception|Failure|Warning)|Failed)"
    r"(?: \[\w{1,60}\])?(?::\s*|$)"
)
_STACK_START = re.compile(r"\n\s{1,40}(?:at |\u276f )|\nstack backtrace:|\nnote: |\n\ngoroutine ")
_RUST_PANIC = re.compile(r"panicked at [^\n]{1,500}:\n")
_GO_SAID = re.compile(r"^(?:(panic): |[ \t]{0,40}\S{1,300}\.go:\d+:(?:\d+:)? )(.*)", re.MULTILINE)
_NOT_LOADED = ("collection failure", "Test suite failed to run", "[build failed]", "[setup failed]")
_RUST_HARNESS = re.compile(
    r"(?m)^running 1 test$|^test \S+ \.\.\. FAILED$(?s:.*?)^test result: .*|^thread .* panicked at (?s:.*)"
)
_CTEST_STATUSES = ("run", "fail", "notrun", "disabled")
_C_PASSES = re.compile(r"(?m)^(?:.*(?::PASS|: OK)|\[(?: RUN +| +OK |-+|=+| +PASSED +)\].*|Running main.*)\n")
_C_COMPLAINT = re.compile(
    r"(?m)^.{0,500}(?:\.(?:[ch]|cc|[ch]pp|cxx)[:(]\d+|ERROR: \w+Sanitizer|terminate called).*"
    r"(?:\n(?!\[ | *#\d|==).+){0,8}"
)
OUTPUT = ("system-out", "system-err")

_PYTEST_ERROR = re.compile(r"((?:[\w<>]{1,80}\.){0,12}\w{1,80})(?:: ?|$)")
_PYTEST_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)
_PYTEST_LINE = re.compile(r"\nE {3}(\w[\w.]{0,200}(?:: .*)?)(?!.)")
_PYTEST_ATTRIBUTES = ["name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"]
_PYTEST_MODULE = re.compile(r"(?:[\w-]+\.)*(?:test_\w+|\w+_test|(?<=\.)tests)(?:\.[A-Z_]\w*)*")


class Dialect:
    """The defaults are for a report that does not tell who wrote it."""

    name = ""
    titles: tuple[str, ...] = ()
    """The names that the runner gives its outermost or innermost suite."""
    ids_hold_places = False
    """Whether two tests with one id are the same, in whatever suite."""
    hides_failed_attempts = False
    is_for_scripts = False

    def wrote(self, case: Element, suite: Element) -> bool:
        """For a runner that gives no title."""
        return False

    def identity(self, case: Element, suites: list[Element], stacks: StackReader) -> tuple[str, str]:
        """The test's id and, where the report tells, its file."""
        name, owner, file = names_in(case, suites)
        if self.is_for_scripts:
            file = file or next((text for text in (owner, name) if SCRIPT.fullmatch(text)), "")
        place = stacks.place(file) if file else None
        relative = place[0] if place else file
        if name == file:
            return relative, relative
        owner = relative if owner in (file, name) and file else owner or suites[-1].get("name", "")
        return self.joined(owner, name, suites), relative

    def joined(self, owner: str, name: str, suites: list[Element]) -> str:
        return name if owner in ("", name) else f"{owner}::{name}"

    def may_be_retried(self, case: Element, suite: Element) -> bool:
        """Whether this name, seen again in its suite, is the same test. A title like `[1] a` may not be."""
        is_script = self.is_for_scripts or SCRIPT.fullmatch(suite.get("name", ""))
        return not is_script and _METHOD.fullmatch(case.get("name", "")) is not None

    def did_not_load(self, said: str, owner: str, text: str) -> bool:
        return any(sign in place for sign in _NOT_LOADED for place in (said, owner, text[-300:]))

    def error(self, declared: str, said: str, text: str) -> tuple[str, str]:
        if panic := _RUST_PANIC.search(text):
            message = _before_stack(text[panic.end() :])
            return ("assertion" if message.startswith("assertion") else "panic"), message
        if ".go:" in text and (found := _GO_SAID.findall(text)):
            panicked, message = next((line for line in found if line[0]), found[0])
            return panicked or "Failed", message.partition(" [recovered")[0]
        # Node's runner wraps what was thrown; Jest prints a heading above it.
        thrown = (
            text.partition("\n  cause: ")[2] or text.removeprefix("\u25cf Test suite failed to run").lstrip()
        )
        if named := _NAMED.match(thrown):
            return named[1], _before_stack(thrown[named.end() :]) or said
        if named := _NAMED.match(said):
            return named[1], said[named.end() :]
        return (declared if declared and " " not in declared else "Failed"), said or _before_stack(thrown)

    def output(self, case: Element) -> str:
        """What the test printed."""
        return "\n".join(case.findtext(tag, "")[-MAX_TRACE:] for tag in OUTPUT)

    def rerun(self, results: Sequence[CaseResult]) -> list[str]:
        """The usual command for these tests, or for the first where the runner takes only one."""
        return []


class Pytest(Dialect):
    name, titles = "pytest", ("pytest", "pytest tests")
    ids_hold_places = True
    hides_failed_attempts = True  # pytest-rerunfailures writes an attempt that failed as an empty entry.

    def wrote(self, case: Element, suite: Element) -> bool:
        """Under `junit_suite_name`. Other runners name a suite after its class, or after themselves."""
        name, owner, title = case.get("name", ""), case.get("classname", ""), suite.get("name", "")
        if list(suite.attrib) == _PYTEST_ATTRIBUTES and re.fullmatch(r"[\w.-]*", owner):
            return True
        if not owner:
            return any(each.get("message") in ("collection failure", "collection skipped") for each in case)
        is_others = title.startswith((owner, "nose")) or "timestamp" in case.attrib or name == owner
        return (
            not is_others
            and name.startswith("test")
            and len(owner) < 500
            and bool(_PYTEST_MODULE.fullmatch(owner))
        )

    def identity(self, case: Element, suites: list[Element], stacks: StackReader) -> tuple[str, str]:
        name, owner, file = names_in(case, suites)
        file, prefix = _pytest_owner(owner or name, file)
        return (f"{prefix}::{name}" if owner else prefix), file

    def may_be_retried(self, case: Element, suite: Element) -> bool:
        return True

    def did_not_load(self, said: str, owner: str, text: str) -> bool:
        return said == "collection failure"

    def error(self, declared: str, said: str, text: str) -> tuple[str, str]:
        if phase := _PYTEST_PHASE.match(said):
            said = phase[1]
        elif said == "collection failure":
            said = ["", *_PYTEST_LINE.findall("\n" + text)][-1] or text.rpartition("\n")[2]
        if named := _PYTEST_ERROR.match(said):
            return named[1].rpartition(".")[2], said[named.end() :]
        return ("AssertionError" if said.startswith("assert") else "Error"), said

    def rerun(self, results: Sequence[CaseResult]) -> list[str]:
        return [
            "python",
            "-m",
            "pytest",
            *(not_an_option(as_the_runner_names_it(result.id)) for result in results),
        ]


class Surefire(Dialect):
    name = "surefire"

    def wrote(self, case: Element, suite: Element) -> bool:
        return "surefire" in suite.get(_SCHEMA, "")


class CTest(Dialect):
    """A test is a program. All that is known of its failure is what it printed."""

    name = "ctest"

    def wrote(self, case: Element, suite: Element) -> bool:
        return case.get("classname") == case.get("name") and case.get("status") in _CTEST_STATUSES

    def output(self, case: Element) -> str:
        return _C_PASSES.sub("", super().output(case))

    def error(self, declared: str, said: str, text: str) -> tuple[str, str]:
        found = _C_COMPLAINT.search(text)
        message = found[0] if found else "\n".join(text.splitlines()[-5:])
        return (said if said and len(said) < 30 else "Failed"), message


class Go(Dialect):
    name = "go"

    def wrote(self, case: Element, suite: Element) -> bool:
        return case.get("classname", "") == suite.get("name") and bool(_GO_TEST.match(case.get("name", "")))

    def may_be_retried(self, case: Element, suite: Element) -> bool:
        return True

    def rerun(self, results: Sequence[CaseResult]) -> list[str]:
        test = parse_id(as_the_runner_names_it(results[0].id))
        owner, name = test.owner, test.own_name + test.case
        levels = "/".join(f"^{literal_pattern(level)}$" for level in name.split("/"))
        return ["go", "test", not_an_option(owner), "-run", levels]


class Nextest(Dialect):
    name, titles = "nextest", ("nextest-run",)

    def error(self, declared: str, said: str, text: str) -> tuple[str, str]:
        return ("Timeout", "") if declared == "test timeout" else super().error(declared, said, text)

    def output(self, case: Element) -> str:
        return _RUST_HARNESS.sub("", super().output(case))


class Bun(Dialect):
    name, titles = "bun", ("bun test",)
    is_for_scripts = True

    def joined(self, owner: str, name: str, suites: list[Element]) -> str:
        file, *titles = (suite.get("name", "") for suite in suites[1:] or suites)
        titles = titles or [owner] * (owner not in ("", file))  # Older releases nest no suites.
        return file if name == "(unhandled error)" else f"{file}::{' > '.join([*titles, name])}"


class Script(Dialect):
    is_for_scripts = True

    def __init__(self, name: str, title: str, command: str, option: str) -> None:
        self.name, self.titles, self._command, self._option = name, (title,) * bool(title), command, option

    def rerun(self, results: Sequence[CaseResult]) -> list[str]:
        file, test = results[0].file, as_the_runner_names_it(results[0].id)
        owner, name = parse_id(test).module, parse_id(test).title
        chosen = (
            []
            if test == file
            else [f"{self._option}={literal_pattern((name or owner).rpartition(' > ')[2])}"]
        )
        return [*self._command.split(), *chosen, *[not_an_option(file)] * bool(file)]


class Node(Script):
    def wrote(self, case: Element, suite: Element) -> bool:
        return case.get("classname") == "test" or list(suite.attrib)[:3] == ["name", "time", "disabled"]

    def joined(self, owner: str, name: str, suites: list[Element]) -> str:
        return " > ".join([*(suite.get("name", "") for suite in suites[1:]), name])


def names_in(case: Element, suites: list[Element]) -> tuple[str, str, str]:
    """The test's name, its class and its file, as they are written."""
    name, owner = case.get("name", "").strip() or "unnamed", case.get("classname", "").strip()
    return name, owner, case.get("file") or suites[-1].get("file") or ""


def with_output(text: str, output: str) -> str:
    """A failure's text with the lines of what the test printed that it lacks, under pytest's heading."""
    known = {line.strip() for line in text.splitlines()}
    new = "\n".join(line for line in output.splitlines() if line.strip() and line.strip() not in known)
    return f"{text}\n----- Captured output -----\n{new}".lstrip() if new else text


def not_an_option(path: str) -> str:
    return f"./{path}" if path.startswith(("-", "@")) else path


def _before_stack(text: str) -> str:
    return _STACK_START.split(text[: 2 * MESSAGE_LIMIT], maxsplit=1)[0]


@lru_cache(maxsize=4096)
def _pytest_owner(dotted: str, file: str) -> tuple[str, str]:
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
