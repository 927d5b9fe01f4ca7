"""Running a test command for the judge, and reading what the runners say of each test."""

import os
import re
import signal
import subprocess
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

# Without -s, pytest captures its own lines about subtests.
_OPTIONS = "-v -s --tb=no --color=no --continue-on-collection-errors -o console_output_style=classic"
_VARIABLES = {
    "PYTEST_ADDOPTS": _OPTIONS,
    "PYTHONDONTWRITEBYTECODE": "1",
}
_PYTEST = re.compile(r"(\S+::\S.*?) (PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS)\b.*")
_SUBTEST = re.compile(r"(\S+::\S.*?) SUB(PASSED|FAILED|SKIPPED|XFAIL)(.*?) *")
_XDIST = re.compile(r"\[gw\d+\] (.+?) (\S+::\S.*?) *")
_UNITTEST = re.compile(r"\w+ \((\S+)\) \.\.\. (ok|FAIL|ERROR|skipped|expected failure)\b.*")
_TAP = re.compile(r" *(ok|not ok) \d+ - (.*?)(?: # (SKIP|TODO).*)?")
_PASSED = ("PASSED", "XPASS", "ok")
_FAILED = ("FAILED", "ERROR", "FAIL", "not ok")


@dataclass(frozen=True)
class Outcomes:
    """Tests are counted, since two may have one name. A skip or an expected failure is in neither count."""

    status: int | None
    """None if the command was stopped at the time limit."""
    passed: Counter[str]
    failed: Counter[str]


def run_tests(command: str, folder: Path, timeout: float) -> Outcomes:
    with TemporaryFile() as output:
        process = subprocess.Popen(
            ["sh", "-c", command],
            cwd=folder,
            env=os.environ | _VARIABLES,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        output.seek(0)
        tests = [
            test for line in output.read().decode(errors="replace").splitlines() if (test := _test(line))
        ]
    passed = Counter(name for name, word in tests if word in _PASSED)
    return Outcomes(status, passed, Counter(name for name, word in tests if word in _FAILED))


def _test(line: str) -> tuple[str, str] | None:
    """The test that a line of output is about, and the runner's word for its result."""
    if found := _XDIST.fullmatch(line):
        line = f"{found[2]} {found[1]}"
    if found := _SUBTEST.fullmatch(line):
        return f"{found[1]} {found[3]}", found[2]
    if found := _PYTEST.fullmatch(line) or _UNITTEST.fullmatch(line):
        return found[1], found[2]
    if found := _TAP.fullmatch(line):
        return found[2], found[3] or found[1]
    return None
