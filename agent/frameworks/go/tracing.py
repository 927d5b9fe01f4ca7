"""The lines that each Go test ran, from a cover profile of its own.

`go test` builds each package once, and hands the program to a script that runs it for each test.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from ...domain.ids import parse_id
from ...domain.results import Status
from ...domain.text import literal_pattern
from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest
from ...workspace.copy import Workspace
from ..base import Rerun
from .output import Modules

SIBLINGS = 20
"""How many of a failing test's passing subtests are traced."""

_RAN = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ [1-9]", re.MULTILINE)


def trace(
    workspace: Workspace,
    modules: Modules,
    subtests: Mapping[str, Mapping[str, Status]],
    request: TraceRequest,
    rerun: Rerun,
) -> Trace:
    """A test with subtests stands for the first of these that failed, and its passing ones count as tests."""
    failing = [test for test in request.failing if not parse_id(test).is_module]
    found, files = Trace(), set(request.files)
    if request.watch or not failing:
        return found
    # Another package would have to be built too, and says less.
    packages = {parse_id(test).module for test in failing}
    others = [test for test in request.passing if parse_id(test).module in packages] or request.passing
    rows = {test: list(_rows(subtests.get(test, {}))) or [""] for test in failing}
    cases = [(test, rows[test][0]) for test in failing]
    cases += [(test, row) for test in failing for row in rows[test][1:]] + [(test, "") for test in others]

    with TemporaryDirectory(dir=workspace.scratch) as folder:
        lines = []
        for number, (test, row) in enumerate(cases):
            profile = f"{folder}/{number}"
            command = _command(test, row, profile)
            if number >= len(failing):
                command += f" || rm -f {shlex.quote(profile)}"
            else:  # A row may fail only after those before it.
                command += f" && {_command(test, '', profile)}" * bool(row)
                command += f" && : >{shlex.quote(profile)}.passed"
            if place := modules.place(parse_id(test).module):
                lines.append(f"if [ . -ef {shlex.quote(str(workspace.root / place))} ]; then {command}; fi")
        Path(folder, "tracer.sh").write_text("\n".join([*lines, "exit 0\n"]))
        found.run = rerun([*failing, *others], Path(folder, "tracer.sh"))
        for number, (test, _) in enumerate(cases):
            marks = _marks(Path(folder, str(number)), modules, files)
            if marks and number < len(failing):
                failed = not Path(folder, f"{number}.passed").exists()
                found.failing[test] = CaseTrace(steps=[(0, marks)], calls=[], edges=[], failed=failed)
            elif marks:
                found.passing.append(marks)
    return found


def _rows(subtests: Mapping[str, Status]) -> Iterator[str]:
    """The first innermost subtest that failed, and then the passing ones nearest to it."""
    parents = {name[: slash.start()] for name in subtests for slash in re.finditer("/", name)}
    rows = [name for name in subtests if name not in parents]
    for failed in [place for place, name in enumerate(rows) if subtests[name] == "failed"][:1]:
        passed = [place for place, name in enumerate(rows) if subtests[name] == "passed"]
        yield rows[failed]
        yield from (rows[place] for place in sorted(passed, key=lambda at: abs(at - failed))[:SIBLINGS])


def _command(test: str, row: str, profile: str) -> str:
    names = [parse_id(test).title, *(row.split("/") if row else ())]
    pattern = "/".join(f"^{literal_pattern(name)}$" for name in names)
    return f'"$1" {shlex.join([f"-test.run={pattern}", f"-test.coverprofile={profile}"])} >/dev/null'


def _marks(profile: Path, modules: Modules, files: set[str]) -> list[Mark]:
    blocks = _RAN.findall(profile.read_text(errors="replace")) if profile.exists() else []
    places = {name: modules.place(name) for name in {name for name, _, _ in blocks}}
    return [
        (file, line, int(first))
        for name, first, last in blocks
        if (file := places[name]) and file in files
        for line in range(int(first), int(last) + 1)
    ]
