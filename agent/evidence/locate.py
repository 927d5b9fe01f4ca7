"""Ranking the places that may hold the fault, with no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..masking import Masker
from ..runners.results import SuiteRun
from ..runners.runner import Runner
from ..settings import Settings
from ..workspace.copy import Workspace
from . import values
from .clues import Clues
from .codebase import Codebase
from .model import Evidence
from .rank import Reading, rank, read
from .signals import Spectrum
from .trace import Trace, trace

TARGETS = 12
TRIAGED_TESTS = 500
ANNOTATED = 10


def locate(
    workspace: Workspace,
    runner: Runner,
    run: SuiteRun,
    targets: Sequence[str],
    settings: Settings,
    masker: Masker,
    previous_change: str = "",
    edited: str = "",
) -> Evidence:
    """The suspects for these failing tests, given the full `run` of the present tree.

    `previous_change` and `edited` are the user's diff and ours. Only pytest runs are traced; any other gets
    its suspects from stack frames, names and imports. Of many targets, a varied dozen is examined.
    """
    failures, traced = examine(workspace, runner, run, varied(run, targets)[:TARGETS], settings)
    return weigh(failures, traced, f"{previous_change}\n{edited}", masker)


def weigh(failures: Sequence[Clues], traced: Trace, diff: str, masker: Masker) -> Evidence:
    ranking = rank(readings(failures, traced, diff))
    return Evidence(
        suspects=[
            values.annotate(suspect, unit, failures, masker) if place < ANNOTATED else suspect
            for place, (unit, suspect) in enumerate(ranking.items())
        ],
        variables=[entry for clues in failures[:4] for entry in values.variables(clues, masker)],
        flow=values.flow(failures[0], list(ranking)[:5]) if failures else [],
        traced_failing=sum(clues.execution is not None for clues in failures),
        traced_passing=len(traced.passing),
    )


def examine(
    workspace: Workspace, runner: Runner, run: SuiteRun, tests: Sequence[str], settings: Settings
) -> tuple[list[Clues], Trace]:
    """The clues for each of these failing tests, from one traced run."""
    codebase = Codebase(workspace)
    files = [file for file in codebase.sources if file.endswith(".py") and codebase.may_suspect(file)]
    traced = trace(workspace, runner, run, tests, files, settings.trace_seconds)
    failures = [
        Clues(codebase, test, failure, run.results[test].file, traced.failing.get(test))
        for test in tests
        if (failure := run.failure_of(test))
    ]
    return failures, traced


def readings(failures: Sequence[Clues], traced: Trace, diff: str) -> list[Reading]:
    spectrum, changed = Spectrum(traced.passing), touched_lines(diff)
    return [read(clues, spectrum, changed) for clues in failures]


def varied(run: SuiteRun, tests: Sequence[str]) -> list[str]:
    """The failing tests, with the first case of every test function before the second of any."""
    seen: Counter[str] = Counter()
    turns = {}
    for test in filter(run.failure_of, tests):
        seen[function := test.partition("[")[0]] += 1
        turns[test] = seen[function]
    return sorted(turns, key=lambda test: turns[test])


def touched_lines(diff: str) -> dict[str, set[int]]:
    """For each file of a unified diff, its new lines and those that now stand where lines were removed."""
    changed, file, number = defaultdict(set), "", 0
    for line in diff.split("\n"):
        if header := re.match(r'\+\+\+ "?b/(.+?)"?\t?$', line):
            file = header[1]
        elif hunk := re.match(r"@@ -\S+ \+(\d{1,9})", line):
            number = int(hunk[1])
        elif line.startswith(("+", "-")) and not re.match(r'(---|\+\+\+) ("?a/|/dev/null)', line):
            changed[file].add(number)
        number += line.startswith(("+", " ")) and not header
    return changed
