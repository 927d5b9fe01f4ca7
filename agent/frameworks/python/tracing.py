"""Running chosen tests under the tracing plugin, and reading what it saw."""

import json
import os
import re
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from ...domain.results import Frame
from ...domain.traces import CaseTrace, Mark, Trace, TraceRequest, Watched
from ...workspace.copy import Workspace
from ..base import Rerun


def trace(workspace: Workspace, request: TraceRequest, rerun: Rerun) -> Trace:
    now, found = time.time(), Trace()
    plan = asdict(request) | {"root": str(workspace.root), "passing_deadline": now + request.seconds / 2}
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        probe = Path(folder, "plan.json")
        probe.write_text(json.dumps(plan | {"deadline": now + request.seconds * 3 / 4}))
        # Passing tests go first, so that set-up which runs once per process is not blamed on a failing one.
        found.run = rerun([*request.passing, *request.failing, *request.killed], probe)
        for output in sorted(Path(folder).glob("*.jsonl")):
            _read(output.read_text(encoding="utf-8").replace(f"{workspace.root}{os.sep}", ""), found)
        for output in sorted(Path(folder).glob("*.last")):
            for test, frames in map(json.loads, re.findall(".*\n", output.read_text(encoding="utf-8"))[:1]):
                found.last_seen[test] = list(map(Frame.model_validate, frames))
    return found


def _read(text: str, found: Trace) -> None:
    marks: list[Mark] = []
    # A line without its newline is one that a timeout cut short.
    for record in map(json.loads, re.findall(".*\n", text)):
        if "sightings" in record:
            found.watched.append(Watched.model_validate(record))
        elif "steps" in record:
            found.failing[record["test"]] = CaseTrace.model_validate(record)
        elif "new" in record:
            marks += map(tuple, record["new"])
            if not record["failed"]:
                found.passing.append([marks[number] for number in record["marks"]])
