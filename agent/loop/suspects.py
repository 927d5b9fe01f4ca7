"""Phase 1: find the guilty commit if asked, rank the suspects, and write them into the session."""

from ..domain.diffs import hunks_in
from ..domain.suspects import Evidence, Gap, Signal, Suspect
from ..domain.text import counted
from ..evidence import bisection
from ..evidence.locate import locate as rank_suspects
from ..evidence.upgrades import related_upgrades
from ..session.schema import CodebaseMap, Component, DataFlow, Subsection, SuspiciousComponent, TopSuspect
from ..session.session import Session
from .journal import Journal
from .toolkit import Toolkit
from .trees import failing_targets

TOP = 5
TITLES: dict[Signal, str] = {
    "coverage": "Coverage of failing and passing tests",
    "stack": "Stack frames",
    "change": "Recent changes",
    "names": "Names in the test and its error",
    "nearness": "Calls from the test",
}
GAPS: dict[Gap, str] = {
    "out_of_time": "Tracing ran out of time.",
    "too_much": "A failing test ran so much code that some of it was only sampled.",
    "not_traced": "A failing test could not be traced.",
    "passed_when_traced": "A failing test did not fail in the same way when it was traced.",
}


def bisect(session: Session, tools: Toolkit) -> None:
    """Find the commit that broke the targets, and make it the change to be debugged."""
    run, journal = session.loop, Journal(session)
    start = run.trees.start
    found = bisection.bisect(tools.runner, tools.report(start), start.targets, run.task.since, tools.tell)
    session.guilty_commit = found.commit
    if found.commit:
        journal.record(found.summary, "milestone")
        run.baseline.previous_change, run.baseline.guilty_lines = found.change, found.lines
    else:
        journal.warn("no_guilty_commit", found.summary)


def locate(session: Session, tools: Toolkit) -> None:
    session.loop.located.findings = []
    _collect_evidence(session, tools)
    for upgrade in session.loop.located.evidence.upgrades:
        Journal(session).record(str(upgrade), "evidence")
    found = counted(len(session.loop.located.evidence.suspects), "suspect")
    Journal(session).complete_phase(1, session.phases.locate.summary or found)


def refresh_evidence(session: Session, tools: Toolkit) -> None:
    if session.loop.located.evidence_patch != session.loop.trees.kept.patch:
        _collect_evidence(session, tools)


def _collect_evidence(session: Session, tools: Toolkit) -> None:
    """Rank the suspects for what fails on the kept tree."""
    baseline, trees, located = session.loop.baseline, session.loop.trees, session.loop.located
    tools.check_out(trees.kept.patch)
    suite = tools.report(trees.kept)
    located.evidence = _given_evidence(session) or rank_suspects(
        tools.runner,
        suite,
        failing_targets(trees.kept, suite),
        previous_change=baseline.previous_change,
        edited=tools.patch_text(trees.kept),
        guilty=baseline.guilty_lines,
    )
    if session.loop.flaky or baseline.polluters:  # Of such a target, that says nothing about the trace.
        located.evidence.gaps = [gap for gap in located.evidence.gaps if gap != "passed_when_traced"]
    located.evidence.upgrades = related_upgrades(
        tools.runner, suite, failing_targets(trees.kept, suite), located.evidence, session.loop.task.since
    )
    patches = (
        tools.folder.patch(each).decode(errors="replace")
        for each in (located.evidence_patch, trees.kept.patch)
    )
    edited = {file for patch in patches for file in hunks_in(patch)}
    # Code that was looked up still holds in the files that neither tree changes.
    located.findings = [each for each in located.findings if each.lines and edited.isdisjoint(each.lines)]
    located.evidence_patch = trees.kept.patch
    if not trees.kept.patch:  # The public record describes the user's code, not a state in between.
        describe(session, located.evidence)


def _given_evidence(session: Session) -> Evidence | None:
    """What the batch traced, while the copy is as the batch saw it."""
    run, given = session.loop, session.loop.task.given_start
    if not (given and given.evidence) or given.base != run.baseline.base or run.trees.kept.patch:
        return None
    return given.evidence.model_copy(deep=True)


def describe(session: Session, evidence: Evidence) -> None:
    """Fill phase 1, the dashboard's top suspects and the codebase map, replacing what they held."""
    phase, top = session.phases.locate, evidence.suspects[:TOP]
    phase.summary = summary(evidence)
    used = [signal for signal in TITLES if any(signal in suspect.signals for suspect in top)]
    phase.subsections = [_subsection(f"1.{n}", signal, evidence) for n, signal in enumerate(used, 1)]
    phase.top_suspects = [
        TopSuspect(
            name=suspect.label,
            average_likelihood=_likelihood(suspect),
            appearances=len(set(suspect.signals)),
            consolidated_reasoning=_reasoning(suspect),
        )
        for suspect in top
    ]
    session.dashboard.top_suspects = [suspect.label for suspect in top]
    flow = [
        DataFlow.model_validate(
            {"from": call.caller, "to": call.callee, "dataType": ", ".join(call.types) or "no arguments"}
        )
        for call in evidence.flow
    ]
    components = [_component(suspect, evidence) for suspect in top]
    session.codebase_map = CodebaseMap(components=components, data_flow=flow or None) if top else None


def summary(evidence: Evidence) -> str:
    if not evidence.suspects:
        return "No source file could be tied to the failure."
    basis = "stack frames, names and imports"
    if evidence.traced_failing:
        passing = counted(evidence.traced_passing, "passing test")
        basis = f"tracing {evidence.traced_failing} failing and {passing}"
    first = evidence.suspects[0].label
    found = f"{counted(len(evidence.suspects), 'suspect')} from {basis}; the first is {first}."
    upgrades = (f"{upgrade}." for upgrade in evidence.upgrades)
    return " ".join([found, *(GAPS[gap] for gap in evidence.gaps), *upgrades])


def _subsection(number: str, signal: Signal, evidence: Evidence) -> Subsection:
    components = [
        SuspiciousComponent(
            name=suspect.label,
            likelihood=_likelihood(suspect),
            reasoning=suspect.reasons[suspect.signals.index(signal)],
            evidence=[f"{suspect.file}:{suspect.start_line}-{suspect.end_line}", *suspect.calls],
        )
        for suspect in evidence.suspects[:TOP]
        if signal in suspect.signals
    ]
    findings = [f"{components[0].name}: {components[0].reasoning}"]
    if signal == "stack":
        findings += [f"In {entry.function}: {', '.join(entry.values)}" for entry in evidence.variables[:3]]
    return Subsection(
        id=number, title=TITLES[signal], suspicious_components=components, key_findings=findings
    )


def _component(suspect: Suspect, evidence: Evidence) -> Component:
    calls = [call for call in evidence.flow if suspect.label in (call.caller, call.callee)]
    return Component(
        name=suspect.function,
        path=suspect.file,
        role=_reasoning(suspect),
        relationships=[call.callee if call.caller == suspect.label else call.caller for call in calls],
        suspicious_score=_likelihood(suspect),
    )


def _reasoning(suspect: Suspect) -> str:
    text = "; ".join(suspect.reasons)
    return f"{text[:1].upper()}{text[1:]}."


def _likelihood(suspect: Suspect) -> float:
    return round(1 + 9 * suspect.score, 1)
