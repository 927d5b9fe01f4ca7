"""What each chosen test ran, from a cover profile of its own."""

import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from ...domain.ids import parse_id
from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest
from ...workspace.copy import Workspace
from ..base import Rerun
from .modules import Modules

_RAN = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ [1-9]", re.MULTILINE)


def trace(workspace: Workspace, modules: Modules, request: TraceRequest, rerun: Rerun) -> Trace:
    """`go test` builds each package once, and hands the program to a script that runs it for each test."""
    tests = [test for test in (*request.failing, *request.passing) if not parse_id(test).is_module]
    found, files = Trace(), set(request.files)
    if request.watch or not tests:
        return found
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        lines = []
        for number, test in enumerate(tests):
            package, name = parse_id(test).module, parse_id(test).title
            if place := modules.place(package):
                flags = shlex.join([f"-test.run=^{name}$", f"-test.coverprofile={folder}/{number}"])
                lines.append(
                    f'[ . -ef {shlex.quote(str(workspace.root / place))} ] && "$1" {flags} >/dev/null'
                )
        Path(folder, "tracer.sh").write_text("\n".join([*lines, "exit 0\n"]))
        rerun(tests, Path(folder, "tracer.sh"))
        for number, test in enumerate(tests):
            profile = Path(folder, str(number))
            blocks = _RAN.findall(profile.read_text(errors="replace")) if profile.exists() else []
            marks: list[Mark] = [
                (file, line, int(first))
                for name, first, last in blocks
                if (file := modules.place(name)) and file in files
                for line in range(int(first), int(last) + 1)
            ]
            if marks and test in request.failing:
                found.failing[test] = CaseTrace(steps=[(0, marks)], calls=[], edges=[])
            elif marks:
                found.passing.append(marks)
    return found
