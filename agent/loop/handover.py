"""Handing over to a person: what still fails, what was tried, and where to look next."""

import shlex
from pathlib import Path

from ..domain.escalation import Escalation
from ..domain.status import RESULTS
from ..domain.text import counted, headline, listed
from ..host.commands import command
from ..host.phrases import say
from ..host.settings import ITERATION_CEILING
from ..session.run import Attempt, Handover, Run
from ..session.schema import Iteration, Recommendations
from ..session.session import Session
from . import hypotheses
from .conclusion import warn_of_patch
from .journal import Journal
from .judge import Judge
from .toolkit import Toolkit
from .trees import error_line, failing_targets, keep


def escalate(session: Session, tools: Toolkit) -> None:
    trees, progress, journal = session.loop.trees, session.loop.progress, Journal(session)
    last = progress.attempts[-1] if progress.attempts else None
    if last and last.hypothesis == progress.hypothesis and last.result == "same_error":
        hypotheses.rule_out(session, say("last_change_missed", detail=last.detail))
    held = progress.held
    escalation = progress.escalation or (held and Escalation(kind="snapshots", tests=held.update.tests))
    at_limit = f"The tests still fail at the limit of {counted(progress.limit, 'iteration')}."
    reason = _worded(escalation) if escalation else at_limit
    _check_best(Judge(session, tools))
    tree = trees.best or trees.start
    suite = tools.report(tree)
    warn_of_patch(session, tools, tree)
    session.loop.record_streaks(tree)
    tests = held.update.tests if held else failing_targets(tree, suite)
    failing = [error_line(test, suite.failure_of(test)) for test in tests[:10]]
    look_next = [_allowing_update(session.loop, held.update.files)] if held else _where_to_look(session)
    if escalation and escalation.file and not held:
        look_next.insert(0, _allowing_edits(session.loop, escalation.file))
    session.metadata.bug_complexity = "Complex"
    session.recommendations = Recommendations(
        immediate=[reason, *look_next],
        short_term=["Tell the loop what you know, with --hint."] * (progress.iteration <= ITERATION_CEILING),
        long_term=[],
        monitoring=[],
    )
    if progress.attempts:
        phase = session.phases.numbered(3)
        phase.summary = f"Handed over after {counted(len(progress.attempts), 'iteration')}"
    journal.finish("escalated", reason)
    session.loop.handover = Handover(
        kind=escalation.kind if escalation else "limit",
        reason=reason,
        failing=failing,
        tried=[
            _tried(record, attempt)
            for record, attempt in zip(session.iterations, progress.attempts, strict=True)
        ],
        ruled_out=[f"{entry.title} ({headline(entry.reason, 200)})" for entry in session.ruled_out],
        look_next=look_next,
        snapshot_difference=held.update.difference if held else "",
        timeline_length=len(session.timeline),
    )


def _worded(escalation: Escalation) -> str:
    tests, named = counted(len(escalation.tests), "target"), listed(escalation.tests, 3)
    match escalation.kind:
        case "model" | "outdated_test":
            return say("handed_over", reason=escalation.said)
        case "outdated_mark":
            remedy = f"Remove it, or give --allow-edit {shlex.quote(escalation.file)}."
            return f"Only an outdated mark is left ({escalation.said}). {remedy}"
        case "passes_unchanged":
            return (
                f"{tests} failed at the start but now passed without any change ({named}), so no patch earns "
                "the pass. Unless it is flaky, look for a cause outside the code: the clock, a service or an "
                "outdated build."
            )
        case "flaky":
            return (
                f"{tests} gave different results or ids on unchanged code ({named}): "
                "one run of a flaky test cannot show that a change helped. --flaky runs it many times."
            )
        case "too_rare":
            return (
                f"{tests} failed at the start but in none of the varied runs ({named}), "
                "which is too rare to show that a change helps."
            )
        case "snapshots":
            return (
                "A patch makes the targets pass, but it changes the snapshots of "
                f"{counted(len(escalation.tests), 'other test')} ({named}). "
                "If the difference is right, go on with --update-snapshots."
            )
        case "earlier":
            return escalation.said


def _check_best(judge: Judge) -> None:
    """A partial patch breaks nothing, which only the whole suite can show, and earns its passes."""
    tools, trees, objection = judge.tools, judge.trees, ""
    if not trees.best or judge.session.loop.progress.held:  # That one has been verified.
        return
    if tools.report(trees.best).part:
        kept, trees.kept = trees.kept, trees.start
        tools.check_out(trees.best.patch)
        suite, verdict = judge.try_whole()
        trees.kept, trees.best = kept, tools.tested_tree(suite, verdict.targets, trees.best.changes)
        objection = verdict.detail if verdict.result == "regression" else ""
    if not objection and (unearned := judge.unearned(trees.best)):
        objection = say("passes_unchanged", test=unearned[0])
    if objection:
        judge.journal.note(f"The best partial patch was given up. {objection}")
        trees.best = trees.last_gain = None
        keep(trees, tools, trees.start)
        tools.folder.partial_patch.unlink(missing_ok=True)


def _tried(record: Iteration, attempt: Attempt) -> str:
    if attempt.result is None:
        return f"{attempt.iteration}. {headline(attempt.detail, 200)}"
    change = f"{record.change.file or 'Planned'}: {headline(record.change.description or '')}"
    return f"{attempt.iteration}. {change} ({RESULTS[attempt.result]})"


def _allowing_edits(run: Run, file: str) -> str:
    allow = command(Path(run.repo), "resume", run.id, "--allow-edit", file)
    return f"The test in {file} seems to be what is wrong. To let it be changed: {allow}"


def _allowing_update(run: Run, files: list[str]) -> str:
    update = command(Path(run.repo), "resume", run.id, "--update-snapshots")
    return f"Review the difference in {listed(files)}. To take it with the patch: {update}"


def _where_to_look(session: Session) -> list[str]:
    located, progress, places = session.loop.located, session.loop.progress, []
    if (hypothesis := hypotheses.current(session)) and hypothesis.status == "testing":
        places.append(f"Open hypothesis: {headline(hypothesis.description, 300)}")
    if progress.consult:
        places.append(f"The consultant's advice: {headline(progress.consult.advice, 300)}")
    tried = {attempt.component for attempt in progress.attempts}
    suspects = sorted(located.evidence.suspects[:6], key=lambda suspect: suspect.function in tried)
    for suspect in suspects[:3]:
        why = f" ({'; '.join(suspect.reasons[:2])})" if suspect.reasons else ""
        places.append(f"{suspect.file}:{suspect.start_line} {suspect.function}{why}")
    return places
