"""Turning failures of known kinds into ranked groups, each with its suspects and its command."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import get_args

from ..evidence.model import Suspect
from ..runners.junit import presentable
from ..runners.results import Failure
from ..text import headline, printable
from . import history
from .batch import FIXABLE, Group, Kind
from .desk import Desk
from .grouping import NO_LEAD, Cluster, Leads, group_failures
from .leads import find_leads
from .reports import rerun_command
from .symptoms import Symptom, holds_tests

DETAILED_GROUPS = 200
SUSPECTS = 5
TESTS_IN_COMMAND = 5

_PASSED_ON_RETRY = Failure(type="Flaky", message="passed on a retry")


def group(desk: Desk) -> None:
    """Fill the batch with groups: those that a patch could fix first, and among them the largest."""
    leads = _leads(desk)
    desk.announce("Grouping")
    clusters = sorted(
        _clusters(desk, leads),
        key=lambda pair: (pair[0] not in FIXABLE, pair[0] != "collection", -len(pair[1].members)),
    )
    desk.batch.groups = [
        _describe(desk, number, kind, cluster, leads) for number, (kind, cluster) in enumerate(clusters, 1)
    ]
    if desk.baseline:
        history.compare_with(desk.batch, desk.baseline)


def _leads(desk: Desk) -> Leads:
    tests = [test for test, (kind, _) in desk.findings.items() if kind in ("bug", "collection")]
    if desk.suite is None or not tests:
        return {}
    desk.announce("Locating suspects")
    return find_leads(desk, tests)


def _clusters(desk: Desk, leads: Leads) -> Iterator[tuple[Kind, Cluster]]:
    """Kinds are never mixed, and the victims of one polluter are one group whatever their errors."""
    by_kind: dict[Kind, dict[str, Failure]] = {kind: {} for kind in get_args(Kind)}
    victims: dict[tuple[str, ...], list[Symptom]] = defaultdict(list)
    for test, result in desk.failed.items():
        failure = result.failure or _PASSED_ON_RETRY
        if polluters := desk.polluters.get(test):
            victims[tuple(polluters)].append(Symptom.of(test, failure))
        else:
            by_kind[desk.findings[test][0]][test] = failure
    for kind, failures in by_kind.items():
        yield from ((kind, cluster) for cluster in group_failures(failures, leads))
    for members in victims.values():
        yield "order_dependent", Cluster(members, reasons=["the same polluter"] * (len(members) > 1))


def _describe(desk: Desk, number: int, kind: Kind, cluster: Cluster, leads: Leads) -> Group:
    tests = [symptom.test for symptom in cluster.members]
    # An error in the code says more than a wrong value does.
    telling = next((symptom for symptom in cluster.members if symptom.origin), cluster.members[0])
    failure, polluters = telling.failure, desk.polluters.get(tests[0], [])
    evidence = [desk.findings[telling.test][1] or "Nothing in the report points to the machine or to chance."]
    if cluster.reasons:
        evidence.append(f"Grouped by: {'; '.join(cluster.reasons)}.")
    if desk.reports and telling.test in desk.reports.passes_elsewhere:
        evidence.append("It passes in another of the reports, so it may be flaky or depend on the platform.")
    title = f"{failure.type}: {telling.said}" if telling.said else failure.type
    return Group(
        id=f"g{number}",
        kind=kind,
        title=headline(desk.masker.mask(printable(title)), 160),
        tests=[telling.test, *(test for test in tests if test != telling.test)],
        evidence=evidence,
        suspects=_voted(tests, leads) or _from_stack(telling),
        command=_command(desk, [*polluters, *tests[:TESTS_IN_COMMAND]]),
        failure=presentable(failure, desk.repo, desk.masker) if number <= DETAILED_GROUPS else None,
        polluters=polluters,
    )


def _voted(tests: Sequence[str], leads: Leads) -> list[Suspect]:
    """The suspects that rank high for the most tests."""
    votes: dict[tuple[str, str], float] = defaultdict(float)
    suspects: dict[tuple[str, str], Suspect] = {}
    for test in tests if leads else ():
        for place, suspect in enumerate(leads.get(test, NO_LEAD).suspects[: 2 * SUSPECTS], 2):
            votes[suspect.file, suspect.function] += 1 / place
            suspects.setdefault((suspect.file, suspect.function), suspect)
    return [suspects[key] for key in sorted(votes, key=lambda key: -votes[key])[:SUSPECTS]]


def _from_stack(symptom: Symptom) -> list[Suspect]:
    """Innermost first. A stack gives one line of each function, not its extent."""
    suspects: dict[tuple[str, str], Suspect] = {}
    for frame in reversed(symptom.frames):
        if not holds_tests(frame.file) and (frame.file, frame.function) not in suspects:
            suspects[frame.file, frame.function] = Suspect(
                file=frame.file,
                function=frame.function,
                start_line=frame.line,
                end_line=frame.line,
                reasons=["in the stack trace" if suspects else "the error arose here"],
            )
    return list(suspects.values())[:SUSPECTS]


def _command(desk: Desk, tests: list[str]) -> str:
    if desk.suite:
        return desk.masker.mask(desk.runner.command_for(tests))
    assert desk.reports
    return rerun_command(desk.reports.runners[tests[0]], [desk.failed[test] for test in tests])
