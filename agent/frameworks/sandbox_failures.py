"""Telling a test that the sandbox made fail from one that has found a bug.

What a failure says proves nothing, since tests make up errors. Nor does what the sandbox blocked, since
programs try much that they can do without. It takes both, or a second run.
"""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..domain.results import WHOLE_COMMAND, Failure, SuiteRun, own_tests, signature
from ..domain.text import counted, headline, listed
from ..errors import UnrunnableTestsError
from ..host.process import Blocked
from ..host.sandbox.blocked import NAME_SERVER
from ..workspace.listing import matches_in
from .base import Suite

_NO_CONNECTION = re.compile(
    r"(?i)connection ?(?:refused|error)|network is unreachable|name resolution|name or service not known|"
    r"\bE(?:CONNREFUSED|NETUNREACH|NOTFOUND|AI_AGAIN)|dns error|no such host|dial (?:tcp|udp|unix)|"
    r"UnknownHost|(?:not|n't|to) (?:connect|resolve host|translate host)|fetch failed"
)
_KEPT_OFFLINE = re.compile(r"offline mode \(|--offline was specified")  # We tell cargo that it is.
_NO_WRITE = re.compile(r"(?i)permission ?denied|\bEACCES|AccessDenied")
_NO_DATABASE = re.compile(r"readonly database|unable to open database")  # SQLite names no file.
# Watching takes a run of its own, so it is done only if a failure or the code hints at a file elsewhere.
_NO_FILE = re.compile(
    r"(?i)no such file|\bENOENT|not ?found|does ?n.t exist|no module|"
    r"(?:cannot|can't|not|to) (?:find|open|load)"
)
_LEAVES_THE_PROJECT = (
    r"expanduser|[Hh]ome_?[Dd]ir|home\(\)|HOME|user\.home|XDG_|~/|/(home|root|tmp|run)/|(platform|app)dirs"
)

Rerun = Callable[[Sequence[str] | None, bool], tuple[SuiteRun, Blocked]]
"""Runs these tests, or all, and is told whether to watch what they read."""


@dataclass
class SandboxCheck:
    """Of one run of the user's own files."""

    run: SuiteRun
    blocked: Blocked
    suite: Suite
    rerun: Rerun
    selects: bool
    """Whether `rerun` can run chosen tests alone."""

    def check(self) -> None:
        """Raise UnrunnableTestsError if a test needs what the sandbox withholds."""
        failures = _failures(self.run)
        if failures and self.suite.sandbox.mechanism.confines:
            self._check_network(failures)
            self._check_reads(failures)
            self._check_writes(failures)

    def _check_network(self, failures: dict[str, Failure]) -> None:
        blocked, failed = self.blocked, self.run.having("failed")
        is_our_doing = (
            self.suite.sandbox.is_offline and "CARGO_NET_OFFLINE" not in self.suite.environment.inherited
        )
        if is_our_doing and (told := _saying(_KEPT_OFFLINE, failures)):
            raise _needs_network(told, ())
        reached_for = blocked.services | blocked.network
        cut_off = _cut_off(failures, blocked)
        hangs = any(each.kind == "hang" for each in failures.values())
        if not self.selects or WHOLE_COMMAND in (*failed, *cut_off[:1]) or hangs:
            if cut_off or (blocked.services and not hangs and failed):
                raise _needs_network(cut_off or [WHOLE_COMMAND], reached_for)
        elif cut_off and (own := self._addresses(cut_off)):
            raise _needs_network(cut_off, own)
        elif blocked.services:
            self._check_services(failed)

    def _check_services(self, failed: list[str]) -> None:
        """Code may swallow a service's error, and fail in words of its own.

        It may swallow the network's too, but so many libraries call home that this would tell nothing.
        """
        own = self._addresses(failed) & self.blocked.services
        # What a passing test misses as well matters to neither.
        if own := own - (self._addresses(self.run.having("passed")[:1]) if own else set()):
            while len(failed) > 1:
                half = failed[: len(failed) // 2]
                failed = half if self._addresses(half) & own else failed[len(half) :]
            raise _needs_network(failed, own)

    def _addresses(self, tests: Sequence[str]) -> set[str]:
        blocked = self.rerun(tests, False)[1]
        return blocked.services | blocked.network

    def _check_writes(self, failures: dict[str, Failure]) -> None:
        for test, failure in failures.items():
            text, paths = _text(failure), sorted(self.blocked.read_only)
            named = [path for path in paths if path.name in text and _NO_WRITE.search(text)]
            for path in named or paths * bool(_NO_DATABASE.search(text)):
                raise UnrunnableTestsError(
                    f"{_named([test])} writes to {path}, which the sandbox cannot allow under Landlock: "
                    "have it write within the project or $TMPDIR, or give --no-sandbox",
                    ["--no-sandbox"],
                )

    def _check_reads(self, failures: dict[str, Failure]) -> None:
        workspace, sandbox, failed = self.suite.workspace, self.suite.sandbox, self.run.having("failed")
        is_hinted = any(_saying(words, failures) for words in (_NO_FILE, _NO_WRITE))
        if not (failed and (is_hinted or matches_in(workspace.original, _LEAVES_THE_PROJECT))):
            return
        # What fails outside any test takes the whole suite to repeat, so it needs a hint of its own.
        if (whole := failures.get(WHOLE_COMMAND)) and not _NO_FILE.search(_text(whole)):
            failed = own_tests(failed)
        chosen = failed if self.selects else None
        watched, blocked = self.rerun(chosen, True)
        for test, failure in failures.items():
            text = _text(failure)
            if named := [at for at in blocked.hidden if re.search(rf"{re.escape(str(at))}(?![\w/-])", text)]:
                raise _needs_files([test], named)
        paths = [path for path in blocked.hidden if not sandbox.is_credential(path)]
        # Only the user's own code is shown them, to see whether they make a difference.
        if paths and not workspace.with_adopted(workspace.patch()):
            changed = [test for test in failed if _is_same(failures[test], watched.failure_of(test))]
            for is_shown in (True, False, True):  # A failure may also differ by chance.
                if changed:
                    with sandbox.granting(paths * is_shown):
                        run = self.rerun(chosen, False)[0]
                    changed = [at for at in changed if _is_same(failures[at], run.failure_of(at)) != is_shown]
            if changed:
                raise _needs_files(changed, paths)


def warning(run: SuiteRun, blocked: Blocked, *, is_cleared: bool) -> str:
    """For what stops no run: a change may uncover a test's need, and a test may skip for want of it."""
    places = _places(blocked.services | blocked.network)
    kept = f"perhaps since the sandbox withholds {places}: --sandbox-network allows that"
    cut_off = [test for test in _cut_off(_failures(run), blocked) if test in run.results]
    if cut_off and not is_cleared:
        return f"{_named(cut_off)} failed, {kept}"
    skipped = run.having("skipped")
    is_telling = skipped and (blocked.services or blocked.network)
    return f"{counted(len(skipped), 'test')} did not run, {kept}" if is_telling else ""


def _failures(run: SuiteRun) -> dict[str, Failure]:
    failures = {test: failure for test in run.having("failed") if (failure := run.failure_of(test))}
    if run.exit_status and WHOLE_COMMAND not in failures:
        # A command that cannot write its report says so last, behind whatever else has failed.
        failures[WHOLE_COMMAND] = Failure(type="", message="\n".join(run.output.strip().splitlines()[-3:]))
    return failures


def _cut_off(failures: dict[str, Failure], blocked: Blocked) -> list[str]:
    """Those that speak of a connection, or hang as one does that waits for its service."""
    said = _saying(_NO_CONNECTION, failures) if blocked.services or blocked.network else []
    return said or [test for test, each in failures.items() if each.kind == "hang" and blocked.services]


def _saying(words: re.Pattern[str], failures: dict[str, Failure]) -> list[str]:
    tests = [test for test, each in failures.items() if words.search(_text(each))]
    return [test for test in tests if test != WHOLE_COMMAND] or tests


def _text(failure: Failure) -> str:
    return f"{failure.type} {failure.message}\n{failure.text}"


def _is_same(failure: Failure, other: Failure | None) -> bool:
    return other is not None and signature(failure) == signature(other)


def _needs_network(tests: Sequence[str], addresses: Collection[str]) -> UnrunnableTestsError:
    return UnrunnableTestsError(
        f"{_named(tests)} needs {_places(addresses)}, which the sandbox keeps out of reach. Leave it out of "
        "--test-cmd, or give --sandbox-network: the model's code can then change what is there, so use data "
        "that you can lose",
        ["--sandbox-network"],
    )


def _needs_files(tests: Sequence[str], paths: Collection[Path]) -> UnrunnableTestsError:
    names = sorted(str(path) for path in paths if not any(each in paths for each in path.parents))[:5]
    quoted = ", ".join(f'"{name}"' for name in names)
    return UnrunnableTestsError(
        f"{_named(tests)} needs {listed(names)}, which the sandbox hides: "
        f"add sandbox_read = [{quoted}] to your own settings"
    )


def _places(addresses: Collection[str]) -> str:
    places = {"the network" if each.endswith(NAME_SERVER) else each for each in addresses}
    return listed(sorted(places)) if places else "the network"


def _named(tests: Sequence[str]) -> str:
    first = "the test command" if tests[0] == WHOLE_COMMAND else headline(tests[0], 200)
    return first + f", like {counted(len(tests) - 1, 'other')}," * (len(tests) > 1)
