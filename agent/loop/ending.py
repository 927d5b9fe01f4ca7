"""The two ways in which the loop ends by itself: a conclusion, or a hand-over."""

from typing import Literal

from ..errors import BudgetExhaustedError, ModelUnavailableError
from ..files import write_atomically
from ..llm.client import BadReplyError, ContextOverflowError
from ..session.iteration import Iteration
from ..session.run import Attempt, Handover
from ..session.schema import Fix, Recommendations, RootCause
from ..session.session import Session
from ..text import clip, counted, headline
from . import briefing, hypotheses, journal, trees
from .bench import Bench
from .diffs import changed_lines
from .replies import Conclusion, Sentence

OTHER_FAILURES = "beside the targets failed in the final run"


def conclude(session: Session, bench: Bench) -> None:
    run = session.loop
    write_atomically(bench.folder.fix_patch, bench.folder.patch(run.kept.patch))
    records = [
        record
        for record, attempt in zip(session.iterations, run.attempts, strict=True)
        if attempt.change in run.kept.changes and attempt.kept
    ]
    theory = " ".join(dict.fromkeys(record.error_analysis.root_cause_theory or "" for record in records))
    diff = briefing.diff_of(run.kept, bench)
    conclusion = _ask_for_conclusion(session, bench, theory, diff)
    suite = bench.report(run.kept)
    files = list(dict.fromkeys(record.change.file or "" for record in records))
    lines = sum(record.change.lines_changed or 0 for record in records)
    size: Literal["Simple", "Moderate", "Complex"] = "Simple" if len(records) == 1 else "Moderate"
    size = "Complex" if len(records) > 2 else size

    def bounded(*texts: str) -> list[str]:
        return [clip(bench.masker.mask(text), 1500) for text in texts[:5] if text]

    session.root_cause = _root_cause(
        session, records[0], *bounded(conclusion.category or "Unclassified", conclusion.explanation)
    )
    session.fix = Fix(
        approach=" ".join(record.change.description or "" for record in records),
        files=files,
        estimated_complexity=size,
        risk_assessment=" ".join(
            [
                *bounded(conclusion.risk),
                f"{counted(lines, 'line')} in {counted(len(files), 'file')}.",
                *run.warnings,
            ]
        ),
        testing_strategy=f"`{run.command}` on the final patch: {suite.summary()}; then the targets again.",
        implementation=bench.patch_text(run.kept),
    )
    session.recommendations = Recommendations(
        immediate=[f"Review the patch, then apply it: debugloop apply {run.id}"],
        short_term=bounded(*conclusion.short_term),
        long_term=bounded(*conclusion.long_term),
        monitoring=bounded(*conclusion.monitoring) or [f"Keep {headline(run.targets[0], 200)} in CI."],
    )
    session.metadata.bug_complexity = _complexity(session)
    if others := len(suite.having("failed")):
        journal.warn(session, f"{counted(others, 'test')} {OTHER_FAILURES}")
    journal.complete_phase(
        session, 3, f"{counted(len(records), 'change')} kept in {counted(len(run.attempts), 'iteration')}"
    )
    journal.complete_phase(session, 4, f"The full command ran on the final patch: {suite.summary()}")
    journal.finish(session, "resolved", f"The tests pass ({suite.summary()}).")
    bench.folder.partial_patch.unlink(missing_ok=True)


def escalate(session: Session, bench: Bench) -> None:
    run = session.loop
    last = run.attempts[-1] if run.attempts else None
    if last and last.hypothesis == run.hypothesis and last.result in ("same_error", "regression"):
        hypotheses.rule_out(session, f"Its last change did not work. {last.detail}")
    reason = run.escalation or f"The tests still fail at the limit of {counted(run.limit, 'iteration')}."
    tree = run.best or run.start
    suite = bench.report(tree)
    failing = [
        trees.error_line(test, suite.failure_of(test)) for test in trees.failing_targets(tree, suite)[:10]
    ]
    look_next = _where_to_look(session)
    session.metadata.bug_complexity = "Complex"
    session.recommendations = Recommendations(
        immediate=[reason, *look_next],
        short_term=[f"Go on with what you know: debugloop resume {run.id} --hint '...'"],
        long_term=[],
        monitoring=[],
    )
    if run.attempts:
        session.phases.numbered(3).summary = f"Handed over after {counted(len(run.attempts), 'iteration')}"
    journal.finish(session, "escalated", reason)
    run.handover = Handover(
        reason=reason,
        failing=failing,
        tried=[
            _tried(record, attempt) for record, attempt in zip(session.iterations, run.attempts, strict=True)
        ],
        ruled_out=[f"{entry.title} ({headline(entry.reason, 200)})" for entry in session.ruled_out],
        look_next=look_next,
        timeline_length=len(session.timeline),
    )


def _ask_for_conclusion(session: Session, bench: Bench, theory: str, diff: str) -> Conclusion:
    """The tests pass whether or not a model can say why, so no failure here changes the outcome."""
    start = bench.report(session.loop.start)
    errors = [trees.error_line(test, start.failure_of(test)) for test in session.loop.start.targets[:2]]
    messages = bench.prompts.messages(
        "conclude", failures=errors, theory=clip(theory, 800), diff=clip(diff, 2400)
    )
    try:
        if bench.prompts.small_model:
            conclusion = Conclusion(
                explanation=bench.client.structured("conclude", messages, Sentence, max_tokens=120).cause
            )
        else:
            conclusion = bench.client.structured("conclude", messages, Conclusion)
    except (BadReplyError, ContextOverflowError, ModelUnavailableError, BudgetExhaustedError) as error:
        journal.note(session, f"The root cause is taken from the last analysis: {headline(str(error), 200)}")
        conclusion = Conclusion(explanation="")
    conclusion.explanation = conclusion.explanation.strip() or theory.strip() or errors[0]
    return conclusion


def _root_cause(session: Session, first: Iteration, category: str, explanation: str) -> RootCause:
    """The place is where the first kept change was made, in the lines of the file as it was then."""
    file, lines = first.change.file or "", changed_lines(first.change.diff or "")
    attempt = next(each for each in session.loop.attempts if each.iteration == first.iteration)
    evidence = [first.hypothesis_update.evidence or ""] if first.hypothesis_update else []
    evidence += [record.test_result.output_summary or "" for record in session.iterations[-1:]]
    return RootCause(
        component=attempt.component or file,
        file=file,
        line_numbers="-".join(map(str, sorted({lines[0], lines[-1]}))) if lines else None,
        category=headline(category),
        explanation=explanation,
        evidence=[text for text in evidence if text],
    )


def _tried(record: Iteration, attempt: Attempt) -> str:
    if attempt.result is None:
        return f"{attempt.iteration}. {headline(attempt.detail, 200)}"
    change = f"{record.change.file}: {headline(record.change.description or '')}"
    return f"{attempt.iteration}. {change} ({attempt.result})"


def _complexity(session: Session) -> str:
    iterations = len(session.iterations)
    return "Simple" if iterations == 1 else "Standard" if iterations <= 3 else "Complex"


def _where_to_look(session: Session) -> list[str]:
    run = session.loop
    leads = []
    if (hypothesis := hypotheses.current(session)) and hypothesis.status == "testing":
        leads.append(f"Open hypothesis: {headline(hypothesis.description, 300)}")
    if run.consult:
        leads.append(f"The consultant's advice: {headline(run.consult.advice, 300)}")
    tried = {attempt.component for attempt in run.attempts}
    suspects = sorted(run.evidence.suspects[:6], key=lambda suspect: suspect.function in tried)
    for suspect in suspects[:3]:
        why = f" ({'; '.join(suspect.reasons[:2])})" if suspect.reasons else ""
        leads.append(f"{suspect.file}:{suspect.start_line} {suspect.function}{why}")
    return leads or ["`debugloop triage` tells flaky and order-dependent tests from bugs."]
