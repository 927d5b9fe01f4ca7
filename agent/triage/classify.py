"""Giving each failure a kind: from what it says and, where the suite can run, from rerunning it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from ..domain.results import CaseResult, Failure, SuiteRun
from ..domain.text import counted
from ..evidence.pollution import find_polluters, repeatable, run_afresh
from ..evidence.symptoms import without_numbers
from ..frameworks.junit.sets import MissingModule, missing_by_report
from ..frameworks.registry import framework_of
from ..frameworks.runner import Runner
from .run import Triage
from .state import Classification

_TIMEOUT = re.compile(
    r"(?i:test timed out|hook timed out|exceeded timeout of|timeout of # ?ms exceeded)|"
    r"^Failed: Timeout [>(]|"
    r"TestTimedOutException|TimeoutException: .*timed out after|^testTimeoutFailure|^test timeout"
)
_MACHINE_FAULTS = {
    "a service or host cannot be reached": (
        r"connection ?refused|econnrefused|\benotfound|eai_again|gaierror|unknownhostexception|"
        "name or service not known|failure in name resolution|no such host|network is unreachable|"
        "could not connect to|actively refused|cannot connect to the docker|certificate_verify_failed"
    ),
    "the machine ran out of disk space or file handles": "no space left on device|too many open files",
    "a port is taken": "address already in use|eaddrinuse",
    "the machine denies access": r"errno #\] permission denied|\beacces\b|read-only file system",
    "a program or system library is not installed": (
        r"command not found|executable file not found|spawn \S+ enoent|"
        "cannot open shared object|cannot run program"
    ),
    "an environment variable is not set": r"environment variable.{0,60}(?:not set|missing|required)",
}
_ANY_MACHINE_FAULT = re.compile("|".join(f"({pattern})" for pattern in _MACHINE_FAULTS.values()))

MAX_BISECTIONS = 10

_VARIES: Classification = ("flaky", "It both passed and failed on the same code, in the same order.")


def classify(triage: Triage) -> tuple[dict[str, Classification], dict[str, list[str]]]:
    """Gives each failing test's kind, and the polluters of those that depend on the order."""
    suite = triage.state.suite
    missing = triage.runner.missing if suite else missing_by_report(triage.failed.values())
    found = {test: kind_shown(result, missing) for test, result in triage.failed.items()}
    found |= triage.state.classifications
    if suite is None:
        return found, {}
    doubtful = [
        test
        for test, result in triage.failed.items()
        if found[test][0] == "bug" and result.failure and result.failure.kind == "error"
    ]
    reruns = Reruns(triage.runner, suite, triage.settings.reruns, triage.announce)
    if doubtful:
        reruns.examine(doubtful)
    return found | reruns.findings, reruns.polluters


def kind_shown(result: CaseResult, missing_module: MissingModule) -> Classification:
    """The kind that a failure shows by itself, without running anything."""
    failure = result.failure
    if result.status == "flaky" or failure is None:
        return "flaky", "It failed and then passed on a retry within one run."
    if failure.kind == "hang":
        return "timeout", "It was still running when the time for the suite ran out."
    if module := missing_module(failure):
        return "environment", f"It needs {module}, which is not installed."
    if failure.type in ("KeyError", "FileNotFoundError") and (finding := _absent(failure)):
        return finding
    said = failure.message[:300].partition("\n")[0]
    expected_it = "Assertion" in failure.type or said.startswith(("DID NOT RAISE", "expect("))
    if not expected_it and (finding := _kind_said(failure.type, without_numbers(said))):
        return finding
    if failure.kind == "collection":
        return "collection", "The file could not be loaded, so its tests did not run."
    return "bug", ""


@lru_cache(maxsize=4096)
def _kind_said(error: str, said: str) -> Classification | None:
    text = f"{error}: {said}"
    if _TIMEOUT.search(text):
        return "timeout", "The test runner stopped it for taking too long."
    if found := _ANY_MACHINE_FAULT.search(text.lower()):
        return "environment", f"Its error says that {list(_MACHINE_FAULTS)[(found.lastindex or 1) - 1]}."
    return None


def _absent(failure: Failure) -> Classification | None:
    """These two errors are the machine's only when they come from os.environ or from starting a program."""
    last = failure.frames[-1] if failure.frames else None
    if failure.type == "FileNotFoundError":
        from_exec = last is not None and not last.in_project and last.function == "_execute_child"
        return ("environment", "A program that it starts is not installed.") if from_exec else None
    name = failure.message.strip("'")
    if f'environ["{name}"]' in failure.text or f"environ['{name}']" in failure.text:
        return "environment", f"The environment variable {name[:80]} is not set."
    return None


@dataclass
class Reruns:
    """Tells flaky and order-dependent failures from steady ones. Each test gets an entry in `findings`."""

    runner: Runner
    suite: SuiteRun
    times: int
    announce: Callable[[str], None]
    findings: dict[str, Classification] = field(default_factory=dict)
    polluters: dict[str, list[str]] = field(default_factory=dict)

    def examine(self, tests: Sequence[str]) -> None:
        """`tests` failed in the suite, and are in its order."""
        self.announce(f"Rerunning {counted(len(tests), 'failing test')}")
        selects, orders = framework_of(self.suite).selects, framework_of(self.suite).orders
        runs = [self._run(tests) for _ in range(self.times)]
        # Backwards, a test comes before any failing test that polluted it.
        backwards = self._run(tests[::-1]) if orders else runs[0]
        pass_apart = []
        for test in tests:
            passes = sum(run.passed(test) for run in runs)
            if 0 < passes < len(runs) or (passes and not selects):
                self.findings[test] = _VARIES
            elif passes or backwards.passed(test):
                pass_apart.append(test)
            elif runs[0].failure_of(test):
                apart = ", also apart from the passing tests" if selects else ""
                self.findings[test] = "bug", f"It failed in each of {len(runs) + orders + 1} runs{apart}."
            else:
                self.findings[test] = "bug", "A rerun did not reach it, so it may or may not be steady."
        if pass_apart:
            self._examine_order(pass_apart)

    def _examine_order(self, tests: list[str]) -> None:
        self.announce("Rerunning the suite in the same order")
        for _ in range(self.times):
            if tests:
                again = self._run(repeatable(self.suite))
                self.findings |= {test: _VARIES for test in tests if again.passed(test)}
                tests = [test for test in tests if not again.passed(test)]
        for _ in range(MAX_BISECTIONS):
            if tests:
                self._find_polluters(tests[0], tests[1:])
                tests = [test for test in tests if test not in self.findings]
        for test in tests:
            self._depends_on(test, [])

    def _find_polluters(self, victim: str, others: list[str]) -> None:
        self.announce(f"Bisecting to find what pollutes {victim}")
        alone = [self._run([victim]).passed(victim) for _ in range(self.times + 1)]
        if not all(alone):
            self.findings[victim] = _VARIES if any(alone) else ("bug", "It fails alone and in the suite.")
            return
        if (polluters := find_polluters(self.runner, self.suite, victim)) is None:
            self.findings[victim] = _VARIES
            return
        self._depends_on(victim, polluters)
        if polluters and (others := [test for test in others if test not in polluters]):
            polluted, clean = self._run([*polluters, *others]), self._run(others)
            for test in others:
                if polluted.failure_of(test) and clean.passed(test):
                    self._depends_on(test, polluters)

    def _depends_on(self, test: str, polluters: list[str]) -> None:
        after = f"after {' and '.join(polluters)}" if polluters else "in the suite; no polluter was found"
        self.findings[test] = "order_dependent", f"It passes alone and fails {after}."
        self.polluters[test] = polluters

    def _run(self, tests: Sequence[str]) -> SuiteRun:
        return run_afresh(self.runner, tests)
