"""Telling a test that the sandbox made fail from one that has found a bug."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from ..domain.errors import UnrunnableTestsError
from ..domain.results import WHOLE_COMMAND, Failure, SuiteRun
from ..domain.text import counted, headline, listed
from ..host.sandbox.inside.gate import UNSEEN
from .base import Suite

_NO_CONNECTION = re.compile(
    r"(?i)connection ?(?:refused|error)|network is unreachable|name resolution|name or service not known|"
    r"\bE(?:CONNREFUSED|NETUNREACH|NOTFOUND|AI_AGAIN)|dns error|no such host|dial (?:tcp|udp|unix)|"
    r"UnknownHost|(?:not|n't|to) (?:connect|resolve host|translate host)|fetch failed"
)
_KEPT_OFFLINE = re.compile(r"offline mode \(|--offline was specified")  # We tell cargo that it is.
_NO_WRITE = re.compile(
    r"(?i)permission ?denied|read-?only|not permitted|\bE(?:ACCES|ROFS|PERM)|AccessDenied|value too large|"
    r"cross-device link|unable to open database"
)
_NO_FILE = re.compile(
    r"(?i)no such file|\bENOENT|not ?found|does ?n.t exist|(?:cannot|can't|not) (?:find|open|load)"
)
_PATH = re.compile(r"""'([^'\n]{1,400})'|"([^"\n]{1,400})"|(?<![\w./-])([\w.~-]*/[^\s'"`:;,()\]]{1,400})""")
_NAME_SERVER = ":53"

Reaching = Callable[[Sequence[str]], set[str]]
"""Runs these tests alone, and gives the addresses that were out of their reach."""


def check_sandbox(run: SuiteRun, suite: Suite, missed: set[str], alone: Reaching | None) -> None:
    """Raise UnrunnableTestsError if a test of the user's own files needs what the sandbox withholds."""
    failures = {test: failure for test in run.having("failed") if (failure := run.failure_of(test))}
    if run.exit_status and WHOLE_COMMAND not in failures:
        # A command that cannot write its report says so last, behind whatever else has failed.
        failures[WHOLE_COMMAND] = Failure(type="", message="\n".join(run.output.strip().splitlines()[-3:]))
    if not (suite.sandbox.mechanism.confines and failures):
        return
    said = {test: _text(each) for test, each in failures.items()}
    offline = [test for test, each in failures.items() if missed and _is_cut_off(each, missed)]
    offline += [
        test for test, text in said.items() if suite.sandbox.is_offline and _KEPT_OFFLINE.search(text)
    ]
    if offline:
        raise _needs_network([test for test in offline if test != WHOLE_COMMAND] or offline, missed)
    for test, text in said.items():
        for obstacle in _paths_withheld(text, suite):
            raise UnrunnableTestsError(f"{_named([test])} {obstacle}")
    # Code may swallow the error, and fail later in words of its own.
    if (missed := missed - {UNSEEN}) and (failed := run.having("failed")):
        if alone and WHOLE_COMMAND not in failed:
            _check_each(failed, run.having("passed")[:1], alone)
        elif services := {each for each in missed if not each.endswith(_NAME_SERVER)}:
            raise _needs_network(failed if len(failed) == 1 else [WHOLE_COMMAND], services)


def warning(run: SuiteRun, missed: set[str]) -> str:
    """For what stops no run: a change may uncover a test's need, and a test may skip itself for want of it."""
    if not (missed := missed - {UNSEEN}):
        return ""
    kept = f"since the sandbox withholds {_places(missed)}: --sandbox-network allows that"
    if offline := [test for test in run.having("failed") if _is_cut_off(run.failure_of(test), missed)]:
        return f"With a change in place, {_named(offline)} failed, perhaps {kept}"
    skipped = run.having("skipped")
    return f"{counted(len(skipped), 'test')} did not run, perhaps {kept}" if skipped else ""


def _is_cut_off(failure: Failure | None, missed: set[str]) -> bool:
    if failure and failure.kind == "hang":  # It may be waiting for its service.
        return any(each != UNSEEN and not each.endswith(_NAME_SERVER) for each in missed)
    return bool(failure and _NO_CONNECTION.search(_text(failure)))


def _text(failure: Failure) -> str:
    return f"{failure.type} {failure.message}\n{failure.text}"


def _check_each(failed: list[str], passing: list[str], alone: Reaching) -> None:
    missed = alone(failed)
    # What a passing test misses too is tried on import, and matters to neither.
    if missed := missed - (alone(passing) if missed and passing else set()):
        while len(failed) > 1:
            half = failed[: len(failed) // 2]
            failed = half if alone(half) & missed else failed[len(half) :]
        raise _needs_network(failed, missed)


def _needs_network(tests: Sequence[str], missed: set[str]) -> UnrunnableTestsError:
    return UnrunnableTestsError(
        f"{_named(tests)} needs {_places(missed)}, which the sandbox keeps out of reach. --sandbox-network "
        "allows it: code that the model writes can then change what is there, so use data that you can lose"
    )


def _places(missed: set[str]) -> str:
    places = {"the network" if each.endswith(_NAME_SERVER) else each for each in missed - {UNSEEN}}
    return listed(sorted(places)) if places else "the network"


def _named(tests: Sequence[str]) -> str:
    first = "the test command" if tests[0] == WHOLE_COMMAND else headline(tests[0], 200)
    return first + f", like {counted(len(tests) - 1, 'other')}," * (len(tests) > 1)


def _paths_withheld(text: str, suite: Suite) -> Iterator[str]:
    sandbox, workspace = suite.sandbox, suite.workspace
    for line in text.splitlines():
        is_refused = _NO_WRITE.search(line)
        for names in _PATH.findall(line) if is_refused or _NO_FILE.search(line) else ():
            path = Path(os.path.realpath(workspace.root / "".join(names).replace("\0", "")))
            if (private := sandbox.private_folders) and path.is_relative_to(private[0]):
                path = Path.home() / path.relative_to(private[0])
            # pytest numbers its temporary folders afresh in the sandbox, and the user may have the same ones.
            is_made = "/pytest-of-" in str(path) and not path.is_relative_to(Path.home())
            if is_made or (sandbox.lends and path.is_relative_to(workspace.original_top)):
                continue
            if os.access(path, os.R_OK) and sandbox.is_hidden(path) and path not in workspace.top.parents:
                yield _hidden(path)
            elif is_refused and sandbox.is_read_only(path) and _could_write(path):
                yield (
                    f"writes to {path}, which the sandbox ({sandbox.mechanism}) cannot allow: have it write "
                    "within the project or $TMPDIR, or give --no-sandbox"
                )
            elif not is_refused and path.parent.parent.name and _is_hidden_folder(path.parent, suite):
                yield _hidden(path.parent)


def _hidden(path: Path) -> str:
    return f'needs {path}, which the sandbox hides: add sandbox_read = ["{path}"] to your own settings'


def _could_write(path: Path) -> bool:
    return os.access(path if os.path.lexists(path) else path.parent, os.W_OK)


def _is_hidden_folder(folder: Path, suite: Suite) -> bool:
    """One in which a test may have wanted to make a file."""
    is_around = folder == Path.home() or folder in suite.workspace.top.parents
    return os.access(folder, os.W_OK) and suite.sandbox.is_hidden(folder) and not is_around
