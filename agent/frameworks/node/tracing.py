"""Running chosen tests under V8's coverage, and reading which lines each ran."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest
from ...workspace.copy import Workspace
from ..base import Rerun


def trace(workspace: Workspace, request: TraceRequest, rerun: Rerun) -> Trace:
    """Coverage holds no values, calls or order, so a test is one step and nothing can be watched."""
    found = Trace()
    if request.watch:
        return found
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        probe = Path(folder, "plan.json")
        # If the command also starts pytest, our plugin there reads this.
        deadlines = {"root": str(workspace.root), "deadline": 0, "passing_deadline": 0}
        probe.write_text(json.dumps(asdict(request) | deadlines))
        lines_beside(probe).touch()
        rerun([*request.passing, *request.failing], probe)
        text = lines_beside(probe).read_text(encoding="utf-8")
    files = set(request.files)
    # A line without its newline is one that a timeout cut short.
    for record in map(json.loads, re.findall(".*\n", text)):
        marks: list[Mark] = [(file, line, before) for file, line, before in record["marks"] if file in files]
        if record["test"] in request.passing:
            found.passing.append(list(dict.fromkeys(marks)))
        elif record["test"] in request.failing and marks:
            found.failing[record["test"]] = CaseTrace(steps=[(0, marks)], calls=[], edges=[])
    return found


def lines_beside(probe: Path) -> Path:
    return probe.with_name("node-lines")
