"""The kinds that a failure shows by itself, without running anything."""

import re
from functools import lru_cache

from ..domain.results import CaseResult, Failure
from ..evidence.symptoms import steady
from ..frameworks.junit.sets import MissingModule
from .batch import Kind

Classification = tuple[Kind, str]
"""A kind, and the evidence for it."""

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


def kind_shown(result: CaseResult, missing_module: MissingModule) -> Classification:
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


@lru_cache(maxsize=4096)
def _kind_said(error: str, said: str) -> Classification | None:
    text = f"{error}: {said}"
    if _TIMEOUT.search(text):
        return "timeout", "The test runner stopped it for taking too long."
    if found := _ANY_SURROUNDING.search(text.lower()):
        return "environment", f"Its error says that {list(_SURROUNDINGS)[(found.lastindex or 1) - 1]}."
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
