"""The steps that think and change no code: analyze, update the hypothesis, gather, consult, start afresh."""

from contextlib import suppress

from .. import policy
from ..evidence import gather as gathering
from ..llm.client import BadReplyError, Message
from ..session.iteration import ErrorAnalysis, HypothesisUpdate
from ..session.run import Consult, Diagnosis
from ..session.schema import InstrumentationPlan
from ..session.session import Session
from ..text import clip, counted, headline
from . import briefing, hypotheses, iterations, journal, trees
from .bench import Bench
from .replies import Analysis, Sentence
from .reproduce import collect_evidence

REQUESTS_PER_GATHER = 3
FINDINGS_KEPT = 6


def analyze(session: Session, bench: Bench) -> None:
    run = session.loop
    _refresh_evidence(session, bench)
    analysis = _ask_for_analysis(session, bench)

    def bounded(text: str, limit: int = 1500) -> str:
        return clip(bench.masker.mask(text.strip()), limit)

    run.draft.diagnosis = diagnosis = Diagnosis(
        title=headline(bounded(analysis.title or analysis.theory)),
        theory=bounded(analysis.theory),
        evidence=bounded(analysis.evidence),
        confidence=analysis.confidence,
        still_valid=analysis.still_valid,
        related_to_change=analysis.related_to_change,
        requests=[
            request.model_copy(update={"target": bounded(request.target, 300)})
            for request in analysis.requests[:REQUESTS_PER_GATHER]
        ],
        handover=bounded(analysis.handover),
    )
    run.draft.analysis = ErrorAnalysis(
        error_type=next((failure.type for failure in run.failures.values()), None),
        is_new_error=run.kept.patch != ""
        and any(each.kept and each.result == "new_error" for each in run.attempts),
        is_related_to_change=diagnosis.related_to_change and bool(run.kept.patch or run.previous_change),
        root_cause_theory=diagnosis.theory,
    )


def update_hypothesis(session: Session, bench: Bench) -> None:
    run = session.loop
    diagnosis, hypothesis = run.draft.diagnosis, hypotheses.current(session)
    assert diagnosis is not None
    run.draft.update = HypothesisUpdate(
        original_hypothesis=hypothesis.description if hypothesis else diagnosis.theory,
        still_valid=diagnosis.still_valid or hypothesis is None,
        new_confidence=diagnosis.confidence,
        evidence=diagnosis.evidence or diagnosis.theory,
    )
    if policy.must_rethink(run) and not diagnosis.handover:
        return
    untested = all(attempt.hypothesis != run.hypothesis for attempt in run.attempts)
    if hypothesis and untested and not diagnosis.still_valid:
        hypotheses.rule_out(session, f"Given up before any change: {diagnosis.evidence or diagnosis.theory}")
        hypothesis = None
    if hypothesis is None:
        hypothesis = hypotheses.raise_new(session, diagnosis)
    elif untested:
        hypothesis.title, hypothesis.description = diagnosis.title, diagnosis.theory
    hypotheses.add_evidence(session, diagnosis.evidence)
    journal.set_confidence(session, diagnosis.confidence, diagnosis.evidence or diagnosis.theory)
    if not session.phases.hypothesize.complete:
        journal.complete_phase(session, 2, f"First hypothesis: {hypothesis.title}")
    if diagnosis.handover:
        iterations.hand_over(session, bench, diagnosis.handover)


def gather(session: Session, bench: Bench) -> None:
    run, phase = session.loop, session.phases.hypothesize
    assert run.draft.diagnosis is not None
    bench.check_out(run.kept.patch)
    failing = trees.failing_targets(run.kept, bench.report(run.kept))
    for request in run.draft.diagnosis.requests:
        finding, point = gathering.gather(request, bench.workspace, bench.runner, failing, bench.masker)
        run.findings = [*(each for each in run.findings if each.request != request), finding][-FINDINGS_KEPT:]
        journal.record(session, f"Gathered {request.kind}: {request.target}", "evidence")
        if point:
            phase.instrumentation_plan = phase.instrumentation_plan or InstrumentationPlan(
                approach="Watch variables while the failing tests run, without editing the source.",
                log_points=[],
            )
            phase.instrumentation_plan.log_points.append(point)
    run.draft.gathers += 1


def consult(session: Session, bench: Bench) -> None:
    """The one second opinion of a session. It is advice only, and never edits."""
    run = session.loop
    _refresh_evidence(session, bench)
    model = bench.settings.consult_model or bench.client.model
    reply = briefing.ask(
        session,
        bench,
        "consult",
        lambda messages: bench.client.text(
            "consult", messages, model=bench.settings.consult_model, max_tokens=120
        ),
    )
    run.consult = Consult(
        iteration=run.iteration, model=model, advice=clip(bench.masker.mask(reply.text.strip()), 3000)
    )
    journal.record(session, f"Consulted {model}: {headline(run.consult.advice, 200)}", "milestone")


def revert_all(session: Session, bench: Bench) -> None:
    run = session.loop
    undone = counted(len(run.kept.changes) + 1, "change")
    run.foothold = run.before_pair = None
    trees.keep(run, bench, run.start)
    journal.record(session, f"Undid all changes ({undone}) after a regression", "milestone")


def re_hypothesize(session: Session, bench: Bench) -> None:
    """Rule the hypothesis out, and go back to the last foothold with wider evidence."""
    run = session.loop
    if diagnosis := run.draft.diagnosis:
        reason = f"The analysis no longer finds it valid: {diagnosis.evidence or diagnosis.theory}"
        run.draft.diagnosis, run.draft.rethought = None, True
    elif run.attempts[-1].result == "regression":
        reason = f"Its change caused a regression. {run.attempts[-1].detail}"
    else:
        reason = "Two changes made for it left the error as it was."
    hypotheses.rule_out(session, reason)
    journal.set_confidence(session, min(0.2, session.dashboard.confidence / 10), reason)
    run.before_pair = None
    run.breadth += 1
    trees.keep(run, bench, run.foothold or run.start)


def _refresh_evidence(session: Session, bench: Bench) -> None:
    if session.loop.evidence_patch != session.loop.kept.patch:
        collect_evidence(session, bench)


def _ask_for_analysis(session: Session, bench: Bench) -> Analysis:
    """An unreadable reply is asked for once more. After that the loop goes on from the evidence alone."""
    small = bench.prompts.small_model

    def call(messages: list[Message]) -> Analysis:
        if small:
            return Analysis(
                theory=bench.client.structured("analyze", messages, Sentence, max_tokens=120).cause
            )
        return bench.client.structured("analyze", messages, Analysis)

    can_gather = policy.may_gather(session.loop) and not small
    for unreadable in (False, True):
        with suppress(BadReplyError):
            analysis = briefing.ask(
                session, bench, "analyze", call, can_gather=can_gather, unreadable=unreadable
            )
            if analysis.theory.strip() or analysis.handover or analysis.requests:
                return analysis
    journal.note(session, "The model's analysis could not be read, twice; going on from the evidence alone")
    places = [f"{each.function} in {each.file}" for each in session.loop.evidence.suspects[:1]]
    theory = f"The fault is in the top suspect, {places[0]}." if places else "The fault is not located yet."
    return Analysis(theory=theory, confidence=0.2)
