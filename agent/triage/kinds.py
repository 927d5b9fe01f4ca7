"""The kinds that a failure shows by itself, without running anything."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from ..runners.results import CaseResult, Failure
from .batch import Kind
from .symptoms import steady

Finding = tuple[Kind, str]
"""A kind, and the evidence for it."""
MissingModule = Callable[[Failure], str | None]

_TIMEOUT = re.compile(
    r"(?i:test timed out|hook timed out|exceeded timeout of|timeout of # ?ms exceeded)|"
    r"^Failed: Timeout [>(]|"
    r"TestTimedOutException|TimeoutException: .*timed out after|^testTimeoutFailure|^test timeout"
)
_SURROUNDINGS = {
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
_ANY_SURROUNDING = re.compile("|".join(f"({pattern})" for pattern in _SURROUNDINGS.values()))
_NO_MODULE = re.compile(r"No module named '(\w+)'|Cannot find (?:module|package) '([\w@][^':\\]*)'")


def kind_shown(result: CaseResult, missing_module: MissingModule) -> Finding:
    failure = result.failure
    if result.status == "flaky" or failure is None:
        return "flaky", "It failed and then passed on a retry within one run."
    if failure.kind == "hang":
        return "timeout", "It was still running when the time for the suite ran out."
    if module := missing_module(failure):
        return "environment", f"The module {module} is not installed."
    if failure.type in ("KeyError", "FileNotFoundError") and (finding := _absent(failure)):
        return finding
    said = failure.message[:300].partition("\n")[0]
    expected_it = "Assertion" in failure.type or said.startswith(("DID NOT RAISE", "expect("))
    if not expected_it and (finding := _kind_said(failure.type, steady(said))):
        return finding
    if failure.kind == "collection":
        return "collection", "The file could not be loaded, so its tests did not run."
    return "bug", ""


def missing_by_report(results: Iterable[CaseResult]) -> MissingModule:
    """For reports alone: a module counts as a dependency unless a file of the project bears its name."""
    own: set[str] = set()

    def missing(failure: Failure) -> str | None:
        found = _NO_MODULE.match(failure.message)
        if found and not own:
            frames = (frame for result in results if result.failure for frame in result.failure.frames)
            for file in {frame.file for frame in frames if frame.in_project}:
                own.update(file.removesuffix(".py").split("/"))
        module = found and (found[1] or found[2])
        return None if module in own else module

    return missing


@lru_cache(maxsize=4096)
def _kind_said(error: str, said: str) -> Finding | None:
    text = f"{error}: {said}"
    if _TIMEOUT.search(text):
        return "timeout", "The test runner stopped it for taking too long."
    if found := _ANY_SURROUNDING.search(text.lower()):
        return "environment", f"Its error says that {list(_SURROUNDINGS)[(found.lastindex or 1) - 1]}."
    return None


def _absent(failure: Failure) -> Finding | None:
    """These two errors are the machine's only when they come from os.environ or from starting a program."""
    last = failure.frames[-1] if failure.frames else None
    if failure.type == "FileNotFoundError":
        from_exec = last is not None and not last.in_project and last.file.endswith("subprocess.py")
        return ("environment", "A program that it starts is not installed.") if from_exec else None
    name = failure.message.strip("'")
    if f'environ["{name}"]' in failure.text or f"environ['{name}']" in failure.text:
        return "environment", f"The environment variable {name[:80]} is not set."
    return None
