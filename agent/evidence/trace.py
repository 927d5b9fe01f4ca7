"""Running chosen tests under the tracing plugin, and reading what it saw."""

import json
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel

from ..runners.launch import Probe
from ..runners.results import SuiteRun
from ..runners.runner import Runner
from ..workspace.copy import Workspace
from .words import words_in

PLUGIN = Path(__file__).with_name("plugin") / "debugloop_trace.py"
PASSING_TESTS = 100
CASES_PER_TEST = 10

Mark = tuple[str, int, int | str]
"""A file, a line, and either the line that ran before it or the type of an exception that arose there."""


class Call(BaseModel):
    file: str
    line: int
    name: str
    arguments: list[tuple[str, str, str]]
    """Name, type and value."""
    result: str = ""
    lines: list[int] = []


class Locals(BaseModel):
    file: str
    """Empty for the test's own frame."""
    line: int
    values: dict[str, str]


class Execution(BaseModel):
    """What a failing test did. Its values are not yet masked."""

    steps: list[tuple[int, list[Mark]]]
    """Each line of the test that entered the project, in order, with the marks that it left."""
    calls: list[Call]
    edges: list[tuple[str, int, str, int]]
    """From a file and line, or from the test if that file is empty, to a function's file and line."""
    frame: Locals | None = None


class Watched(BaseModel):
    test: str
    hits: int
    sightings: list[list[str]]


@dataclass
class Trace:
    failing: dict[str, Execution] = field(default_factory=dict)
    passing: list[list[Mark]] = field(default_factory=list)


def trace(
    workspace: Workspace,
    runner: Runner,
    run: SuiteRun,
    tests: Sequence[str],
    files: Sequence[str],
    seconds: float,
) -> Trace:
    """Trace these failing tests and their neighbours in `files`, for at most `seconds`.

    What there was no time for is left out, as are tests that hang, crash or cannot be collected.
    """
    failing, spent = [], 0.0
    for test in tests:
        result = run.results.get(test)
        if (
            result
            and result.failure
            and result.failure.kind == "error"
            and spent + result.seconds < seconds / 4
        ):
            failing.append(test)
            spent += result.seconds
    found = Trace()
    if run.kind != "pytest" or not failing or not files:
        return found
    passing = neighbours(run, failing, min(seconds / 4, max(1, run.seconds / 2)))
    marks: list[Mark] = []
    for first, record in _observe(workspace, runner, failing, passing, files, seconds):
        if "steps" in record:
            found.failing[record["test"]] = Execution.model_validate(record)
        else:
            marks = [] if first else marks
            marks += map(tuple, record["new"])
            if not record["failed"]:
                found.passing.append([marks[number] for number in record["marks"]])
    return found


def watch(
    workspace: Workspace,
    runner: Runner,
    tests: Sequence[str],
    file: str,
    line: int,
    names: Sequence[str],
    seconds: float,
) -> list[Watched]:
    """The values of these variables each time that one of the tests is about to run the line."""
    records = _observe(workspace, runner, tests, [], [file], seconds, {"line": line, "names": list(names)})
    return [Watched.model_validate(record) for _, record in records]


def neighbours(run: SuiteRun, failing: Sequence[str], seconds: float) -> list[str]:
    """The passing tests most like the failing ones, nearest first, that ran within `seconds` in all.

    A test that runs nearly the same code clears the most lines, so likeness is by file, name and position.
    """
    order = {test: place for place, test in enumerate(run.results)}
    passing = run.having("passed")
    functions = {test: test.partition("[")[0] for test in (*passing, *failing)}
    words = {function: words_in(function) for function in set(functions.values())}
    spread = Counter(word for found in words.values() for word in found)
    wanted = {word for test in failing for word in words[functions[test]]}
    places: dict[str, list[int]] = {}
    for test in failing:
        places.setdefault(test.partition("::")[0], []).append(order[test])

    def distance(test: str) -> tuple[bool, float, int]:
        likeness = sum(1 / spread[word] for word in sorted(words[functions[test]] & wanted))
        near = places.get(test.partition("::")[0], [])
        return not near, -likeness, min((abs(order[test] - place) for place in near), default=0)

    chosen: list[str] = []
    cases: Counter[str] = Counter()
    for test in sorted(passing, key=distance):
        cases[functions[test]] += 1
        if cases[functions[test]] <= CASES_PER_TEST and run.results[test].seconds <= seconds / 2:
            seconds -= run.results[test].seconds
            chosen.append(test)
    return chosen[:PASSING_TESTS]


def _observe(
    workspace: Workspace,
    runner: Runner,
    failing: Sequence[str],
    passing: Sequence[str],
    files: Sequence[str],
    seconds: float,
    watched: dict[str, object] | None = None,
) -> Iterator[tuple[bool, dict[str, Any]]]:
    now = time.time()
    plan: dict[str, object] = {
        "root": str(workspace.root),
        "files": files,
        "failing": failing,
        "passing": passing,
    }
    plan |= {"passing_deadline": now + seconds / 2, "deadline": now + seconds * 3 / 4, "watch": watched}
    with TemporaryDirectory(dir=workspace.scratch) as folder:
        plan_file = Path(folder, "plan.json")
        plan_file.write_text(json.dumps(plan), encoding="utf-8")
        # Passing tests go first, so that set-up which runs once per process is not blamed on a failing one.
        probe = Probe(PLUGIN, {"DEBUGLOOP_TRACE": str(plan_file)})
        runner.run([*passing, *failing], probe=probe, timeout=seconds, in_order=True)
        for output in sorted(Path(folder).glob("*.jsonl")):
            text = output.read_text(encoding="utf-8").replace(f"{workspace.root}{os.sep}", "")
            # A line without its newline is one that a timeout cut short.
            for place, line in enumerate(re.findall(".*\n", text)):
                yield place == 0, json.loads(line)
