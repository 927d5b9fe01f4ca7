"""Turning failures of known kinds into ranked groups, each with its suspects and its command."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from ..domain.results import WHOLE_COMMAND, Failure, linter_of
from ..domain.suspects import Evidence, Suspect
from ..domain.text import counted, headline, printable
from ..domain.traces import Mark, Trace
from ..evidence.bisection import Bisected, bisect
from ..evidence.clues import Clues
from ..evidence.codebase import Codebase
from ..evidence.grouping import LEADING_SUSPECTS, UNRANKED, Cluster, Ranking, Rankings, group_failures
from ..evidence.locate import evidence_in_part, examine, guilty_first, varied_sample
from ..evidence.rank import Spectrum, rank, read_signals
from ..evidence.symptoms import Symptom, holds_tests
from ..frameworks.junit.reports import presentable
from ..frameworks.junit.sets import rerun_command
from ..workspace.vendored import vendored_among
from . import against, baseline
from .batch import FIXABLE, Group, Kind
from .run import Triage

TRIAGED_TESTS = 500
DETAILED_GROUPS = 200
BISECTED_GROUPS = 20
GROUPS_WITH_EVIDENCE = 50
SUSPECTS = 5
TESTS_IN_COMMAND = 5

_PASSED_ON_RETRY = Failure(type="Flaky", message="passed on a retry")

NEAR_THE_BEST = 0.4
STEPS_PER_FUNCTION = 8
_IN_THE_CODE: tuple[Kind, ...] = ("bug", "collection")


def group(triage: Triage) -> tuple[dict[str, Bisected], dict[str, Evidence]]:
    """Fill the batch with groups: those that a patch could fix first, and among them the largest.

    Gives, by group, what bisecting found and what tracing found for its session.
    """
    failures, traced = _examined(triage)
    rankings = _rankings(failures, traced)
    triage.announce("Grouping")
    clusters = sorted(
        _clusters(triage, rankings),
        key=lambda pair: (pair[0] not in FIXABLE, pair[0] != "collection", -len(pair[1].members)),
    )
    stacked = {frame.file for _, cluster in clusters for each in cluster.members for frame in each.frames}
    vendored = vendored_among(triage.repo, stacked)
    triage.batch.groups = [
        _describe(triage, number, kind, cluster, rankings, vendored)
        for number, (kind, cluster) in enumerate(clusters, 1)
    ]
    if triage.state.earlier:
        baseline.compare_with(triage, triage.state.earlier)
    if triage.state.suite and triage.batch.merge_base:
        against.mark_groups(triage, triage.state.suite)
    chosen = triage.batch.groups[:BISECTED_GROUPS] if triage.state.bisect else []
    bisected = {each.id: _bisect(triage, each) for each in chosen if each.kind in _IN_THE_CODE}
    return bisected, dict(_evidence(triage, failures, traced, bisected))


def _evidence(
    triage: Triage, failures: Sequence[Clues], traced: Trace, bisected: dict[str, Bisected]
) -> Iterator[tuple[str, Evidence]]:
    state = triage.state
    if not (state.fix and state.suite and traced.failing) or state.scheduler:
        return
    change = triage.masker.mask(triage.workspace.previous_change(state.since))
    for each in triage.batch.groups[:GROUPS_WITH_EVIDENCE]:
        guilty = bisected[each.id].lines if each.id in bisected else {}
        if found := evidence_in_part(
            triage.runner, state.suite, each.tests, failures, traced, change, guilty
        ):
            yield each.id, found


def _bisect(triage: Triage, group: Group) -> Bisected:
    assert triage.state.suite
    triage.announce(f"Looking for the commit behind {group.id}")
    found = bisect(triage.runner, triage.state.suite, group.tests[:TESTS_IN_COMMAND], triage.state.since)
    group.guilty_commit = found.commit
    group.evidence.append(found.summary.removesuffix(".") + ".")
    group.suspects = guilty_first(Codebase(triage.workspace), group.suspects, found.lines)[:SUSPECTS]
    return found


def _clusters(triage: Triage, rankings: Rankings) -> Iterator[tuple[Kind, Cluster]]:
    """Kinds are never mixed, and the victims of one polluter are one group whatever their errors."""
    by_kind: dict[Kind, dict[str, Failure]] = {kind: {} for kind in get_args(Kind)}
    victims: dict[tuple[str, ...], list[Symptom]] = defaultdict(list)
    for test, result in triage.failed.items():
        failure = result.failure or _PASSED_ON_RETRY
        if polluters := triage.state.polluters.get(test):
            victims[tuple(polluters)].append(Symptom.of(test, failure))
        else:
            by_kind[triage.state.classifications[test][0]][test] = failure
    # A missing name that keeps one file from loading fails the tests of another only when they run.
    absent = {Symptom.of(*pair).absent_name for pair in by_kind["collection"].items()} - {None}
    for test, failure in list(by_kind["bug"].items()):
        if absent and Symptom.of(test, failure).absent_name in absent:
            by_kind["collection"][test] = by_kind["bug"].pop(test)
    for kind, failures in by_kind.items():
        yield from ((kind, cluster) for cluster in group_failures(failures, rankings))
    for members in victims.values():
        yield "order_dependent", Cluster(members, reasons=["the same polluter"] * (len(members) > 1))


def _describe(
    triage: Triage, number: int, kind: Kind, cluster: Cluster, rankings: Rankings, vendored: set[str]
) -> Group:
    tests = [symptom.test for symptom in cluster.members]
    # An error in the code says more than a wrong value does.
    telling = next((symptom for symptom in cluster.members if symptom.origin), cluster.members[0])
    failure, polluters = telling.failure, triage.state.polluters.get(tests[0], [])
    _, why = triage.state.classifications[telling.test]
    evidence = [why or "Nothing in the report points to the machine or to chance."]
    if cluster.reasons:
        evidence.append(f"Grouped by: {'; '.join(cluster.reasons)}.")
    if triage.batch.reports and telling.test in triage.reports.passes_elsewhere:
        evidence.append("It passes in another of the reports, so it may be flaky or depend on the platform.")
    title = f"{failure.type}: {telling.said}" if telling.said else failure.type
    return Group(
        id=f"g{number}",
        kind=kind,
        title=headline(triage.masker.mask(printable(title)), 160),
        tests=[telling.test, *(test for test in tests if test != telling.test)],
        evidence=evidence,
        suspects=_voted(tests, rankings) if rankings.keys() & tests else _from_stack(telling, vendored),
        command=_command(triage, [*polluters, *tests[:TESTS_IN_COMMAND]]),
        failure=presentable(failure, triage.repo, triage.masker) if number <= DETAILED_GROUPS else None,
        polluters=polluters,
    )


def _voted(tests: Sequence[str], rankings: Rankings) -> list[Suspect]:
    """The suspects that rank high for the most tests."""
    votes: dict[tuple[str, str], float] = defaultdict(float)
    suspects: dict[tuple[str, str], Suspect] = {}
    for test in tests:
        for place, suspect in enumerate(rankings.get(test, UNRANKED).suspects[: 2 * SUSPECTS], 2):
            votes[suspect.file, suspect.function] += 1 / place
            suspects.setdefault((suspect.file, suspect.function), suspect)
    return [suspects[key] for key in sorted(votes, key=lambda key: -votes[key])[:SUSPECTS]]


def _from_stack(symptom: Symptom, vendored: set[str]) -> list[Suspect]:
    """Innermost first. A stack gives one line of each function, not its extent."""
    suspects: dict[tuple[str, str], Suspect] = {}
    for frame in reversed(symptom.frames):
        is_test = holds_tests(frame.file) or frame.function == symptom.name
        if not is_test and (frame.file, frame.function) not in suspects:
            suspects[frame.file, frame.function] = Suspect(
                file=frame.file,
                function=frame.function,
                start_line=frame.line,
                end_line=frame.line,
                reasons=["in the stack trace" if suspects else "the error arose here"],
            )
    own = [each for each in suspects.values() if each.file not in vendored]
    return (own or list(suspects.values()))[:SUSPECTS]


def _command(triage: Triage, tests: list[str]) -> str:
    if triage.state.suite:
        return triage.masker.mask(triage.runner.command_for(tests))
    return rerun_command(triage.reports.runners[tests[0]], [triage.failed[test] for test in tests])


def _examined(triage: Triage) -> tuple[list[Clues], Trace]:
    """One traced run. Past the limit, it has only tests whose errors tie them to no other."""
    tests = [test for test, (kind, _) in triage.state.classifications.items() if kind in _IN_THE_CODE]
    if triage.state.suite is None or not tests:
        return [], Trace()
    triage.announce("Locating suspects")
    chosen = varied_sample(triage.state.suite, tests, TRIAGED_TESTS, every_error=True)
    seconds = triage.settings.trace_seconds * max(1, len(chosen) / TRIAGED_TESTS)
    failures, traced = examine(triage.runner, triage.state.suite, chosen, seconds)
    errors = [each.test for each in failures if each.failure.kind == "error"]
    missed = [
        test for test in errors if not (test in traced.failing or test == WHOLE_COMMAND or linter_of(test))
    ]
    if traced.failing and missed:
        triage.warn(
            f"{counted(len(missed), 'failing test')} could not be traced, so one cause may show as several "
            "groups: the setting trace_seconds allows more time"
        )
    return failures, traced


def _rankings(failures: Sequence[Clues], traced: Trace) -> Rankings:
    passing = Spectrum(traced.passing).counts
    rankings = {}
    for clues, reading in zip(failures, read_signals(failures, traced, ""), strict=True):
        suspects = list(rank([reading]).values())
        rankings[clues.test] = Ranking(suspects, list(_unexplained(clues, suspects, passing)))
    return rankings


def _unexplained(clues: Clues, suspects: Sequence[Suspect], passing: Counter[Mark]) -> Iterator[Mark]:
    """Steps from line to line in the leading suspects that no passing test takes."""
    if not clues.execution or not suspects:
        return
    floor = NEAR_THE_BEST * suspects[0].score
    leading = {(each.file, each.function) for each in suspects[:LEADING_SUSPECTS] if each.score >= floor}
    last = set(clues.execution.steps[-1][1])
    for unit, marks in clues.marks.items():
        if (unit.file, unit.name) in leading:
            # A function that no passing test runs may be mere set-up, unless the test ended on it.
            telling = marks if any(passing[mark] for mark in marks) else marks & last
            steps = sorted(mark for mark in telling if isinstance(mark[2], int) and not passing[mark])
            yield from steps[:STEPS_PER_FUNCTION]
