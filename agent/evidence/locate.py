"""Finding the places that may hold the fault, with no model."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..domain.ids import spread
from ..domain.results import Failure, Frame, SuiteRun, own_tests
from ..domain.suspects import Evidence, MissingName, Suspect
from ..domain.text import printable
from ..domain.traces import Trace
from ..frameworks.runner import Runner
from ..host.masking import Masker
from ..languages.outline import Unit
from .clues import Clues
from .codebase import Codebase, as_suspect, reachable
from .grouping import group_failures
from .installed import Installed
from .rank import KEY_LINES, rank, read_signals
from .symptoms import AbsentName, Symptom
from .trace import annotate, flow, trace, variables

TARGETS = 12
ANNOTATED = 10
LEADING = 5
RELATED_FILES = 12

_PROSE = (".md", ".rst", ".adoc", "changelog")

MISSING_NAMES = 3
USES = 400
LINE_LIMIT = 160


def locate(
    runner: Runner,
    run: SuiteRun,
    targets: Sequence[str],
    previous_change: str = "",
    edited: str = "",
    guilty: Mapping[str, Collection[int]] | None = None,
) -> Evidence:
    """The suspects for these failing tests, given the full `run` of the present tree.

    `previous_change` and `edited` are the user's diff and ours. A run that cannot be traced gets
    its suspects from stack frames, names and imports. Of many targets, a varied dozen is examined.
    """
    tests = varied_sample(run, own_tests(targets), TARGETS)
    failures, traced = examine(runner, run, tests, runner.suite.settings.trace_seconds)
    return _evidence(runner, failures, traced, previous_change, edited, guilty or {})


def evidence_in_part(
    runner: Runner,
    run: SuiteRun,
    targets: Sequence[str],
    failures: Sequence[Clues],
    traced: Trace,
    previous_change: str,
    guilty: Mapping[str, Collection[int]],
) -> Evidence | None:
    """As `locate`, from what `examine` found of these tests among others. None if it missed one."""
    seen = {each.test: each for each in failures}
    tests = varied_sample(run, [test for test in own_tests(targets) if test in seen], TARGETS)
    cases = [traced.failing.get(test) for test in tests if seen[test].failure.kind == "error"]
    if not (cases and all(case and case.failed for case in cases)):
        return None
    gaps = dict.fromkeys(case.gap for case in cases if case and case.gap)
    stacks = {test: traced.last_seen[test] for test in tests if test in traced.last_seen}
    own = replace(traced, gaps=list(gaps), last_seen=stacks)
    return _evidence(runner, [seen[test] for test in tests], own, previous_change, "", guilty)


def _evidence(
    runner: Runner,
    failures: Sequence[Clues],
    traced: Trace,
    previous_change: str,
    edited: str,
    guilty: Mapping[str, Collection[int]],
) -> Evidence:
    suite = runner.suite
    # The lines of a guilty commit's diff have moved since.
    found = weigh(failures, traced, edited if guilty else f"{previous_change}\n{edited}", suite.masker)
    found.suspects = guilty_first(Codebase(suite.workspace), found.suspects, guilty)
    found.missing = missing_names(failures, Installed(runner), suite.masker)
    return found


def guilty_first(
    codebase: Codebase, suspects: list[Suspect], guilty: Mapping[str, Collection[int]]
) -> list[Suspect]:
    """The suspects, led by those that the guilty commit changed, and then by its data and its other code."""
    places: dict[tuple[str, int], Suspect] = {}
    ranked = {(each.file, each.start_line): each for each in suspects}
    for file, lines in guilty.items():
        if codebase.workspace.is_test(file) or file.lower().endswith(_PROSE):
            continue
        for line in lines:
            if (unit := codebase.unit_at(file, line)) and not codebase.is_test(unit):
                suspect = ranked.get((file, unit.start)) or as_suspect(unit)
                places.setdefault((file, unit.start), suspect.model_copy(deep=True)).key_lines.insert(0, line)
    for suspect in places.values():
        suspect.key_lines = suspect.key_lines[:KEY_LINES]
        suspect.reasons.insert(0, f"the guilty commit changed line {suspect.key_lines[0]}")
        suspect.signals.insert(0, "change")
    sources = set(codebase.sources)
    leading = sorted(places.values(), key=lambda each: (-each.score, each.file in sources))[:LEADING]
    for suspect in leading:
        suspect.score = max([suspect.score, *(each.score for each in suspects[:1])])
    taken = {(each.file, each.start_line) for each in leading}
    return [*leading, *(each for place, each in ranked.items() if place not in taken)]


def weigh(failures: Sequence[Clues], traced: Trace, diff: str, masker: Masker) -> Evidence:
    # One that did not fail when it was traced may have failed by chance, and its trace shows no fault.
    telling = [each for each in failures if not each.execution or each.execution.failed] or failures
    ranking = rank(read_signals(telling, traced, diff))
    return Evidence(
        suspects=[
            annotate(suspect, unit, failures, masker) if place < ANNOTATED else suspect
            for place, (unit, suspect) in enumerate(ranking.items())
        ],
        variables=[entry for clues in failures for entry in variables(clues, masker)],
        flow=flow(failures[0], list(ranking)[:5]) if failures else [],
        files=_related_files(failures, list(ranking)),
        last_seen=traced.last_seen,
        traced_failing=sum(clues.execution is not None for clues in failures),
        traced_passing=len(traced.passing),
        gaps=traced.gaps,
    )


def _related_files(failures: Sequence[Clues], ranking: Sequence[Unit]) -> list[str]:
    """Those of the suspects, what the first of these import, and then whatever else the tests ran."""
    if not failures:
        return []
    codebase, files = failures[0].codebase, [unit.file for unit in ranking]
    files += reachable(codebase, files[:LEADING], 1)
    files += sorted({unit.file for clues in failures for unit in clues.marks})
    return list(filter(codebase.may_suspect, dict.fromkeys(files)))[:RELATED_FILES]


def examine(runner: Runner, run: SuiteRun, tests: Sequence[str], seconds: float) -> tuple[list[Clues], Trace]:
    """The clues for each of these failing tests, from one traced run."""
    codebase = Codebase(runner.suite.workspace)
    traced = trace(runner, run, tests, codebase, seconds)
    failures = [
        Clues(
            codebase,
            test,
            with_stack(failure, traced.last_seen.get(test)),
            run.results[test].file,
            traced.failing.get(test),
        )
        for test in tests
        if (failure := run.failure_of(test))
    ]
    return failures, traced


def with_stack(failure: Failure, last_seen: list[Frame] | None) -> Failure:
    return failure.model_copy(update={"frames": last_seen}) if last_seen else failure


def varied_sample(run: SuiteRun, tests: Sequence[str], most: int, *, every_error: bool = False) -> list[str]:
    """Failing tests: one for each kind of error, then one case of each test function, then the second.

    With `every_error`, `most` gives way until each kind has its test.
    """
    failures = {test: failure for test in tests if (failure := run.failure_of(test))}
    leading = {cluster.members[0].test for cluster in group_failures(failures)}
    ordered = dict.fromkeys([*(test for test in failures if test in leading), *spread(failures)])
    return list(ordered)[: max(most, len(leading) * every_error)]


def missing_names(failures: Sequence[Clues], installed: Installed, masker: Masker) -> list[MissingName]:
    """For each error that says a name is not there: everywhere that it is used, and what is installed."""
    found: dict[str, MissingName] = {}
    for clues in failures:
        absent = Symptom.of(clues.test, clues.failure).absent_name
        if absent and absent.name not in found and len(found) < MISSING_NAMES:
            package = next(filter(None, map(installed.version, _owners(clues, absent))), "")
            uses = list(_uses(clues.codebase, absent, clues.failure.type, masker))[:USES]
            found[absent.name] = MissingName(name=absent.name, package=printable(package), uses=uses)
    return list(found.values())


def _owners(clues: Clues, absent: AbsentName) -> Iterator[str]:
    """What may have lost the name: the library that said so, what the error names, or where that is from."""
    yield from (frame.file for frame in clues.failure.frames[-1:] if not frame.in_project)
    owner = absent.owner.partition(".")[0]
    if owner and not clues.codebase.ending_in(f"{owner}/__init__.py"):
        yield owner
        text = "".join(clues.codebase.text(frame.file) or "" for frame in clues.frames[-1:])
        name = re.escape(owner)
        imports = (
            rf"from (\w+)\S* import .*\b{name}\b|import (\w+)\S* as {name}\b|"
            rf"\b{name}\b.*(?:from |require\()['\"](.+?)['\"]"
        )
        yield from map("".join, re.findall(imports, text)[:1])


def _uses(codebase: Codebase, absent: AbsentName, error: str, masker: Masker) -> Iterator[str]:
    pattern = rf"\b{absent.name}\b"
    if error == "AttributeError":
        pattern = rf"(?:\.|\bdef |\bimport .*|['\"]){pattern}"
    used, sources = re.compile(pattern), set(codebase.sources)
    for file in codebase.sources_first():
        if file in sources and absent.name in (text := codebase.text(file) or ""):
            for number, line in enumerate(masker.mask(text).split("\n"), 1):
                if used.search(line[:1000]):
                    yield printable(use_row(file, number, line))


def use_row(file: str, number: int, line: str) -> str:
    return f"{file}:{number}:{line[:LINE_LIMIT]}{'...' * (len(line) > LINE_LIMIT)}"
