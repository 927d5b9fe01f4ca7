"""The nodes that think and change no code: analyze, gather what the model asks to see, and consult."""

from contextlib import suppress

from ..domain.text import headline
from ..evidence import gather as gathering
from ..host.phrases import say
from ..llm.calls import Message
from ..llm.structured import BadReplyError
from ..session.run import Consult, Diagnosis
from ..session.schema import ErrorAnalysis, InstrumentationPlan
from ..session.session import Session
from . import policy, prompt
from .journal import Journal
from .replies import Analysis, Sentence, as_stored
from .suspects import refresh_evidence
from .toolkit import Toolkit
from .trees import failing_targets


def analyze(session: Session, tools: Toolkit) -> None:
    run = session.loop
    trees, progress = run.trees, run.progress
    refresh_evidence(session, tools)
    if not progress.draft.gathers:  # What an earlier iteration fetched is not sent again.
        run.located.findings = []
    analysis = _ask_for_analysis(session, tools)

    bounded = tools.bounded
    progress.draft.diagnosis = diagnosis = Diagnosis(
        title=headline(bounded(analysis.title or analysis.theory or say("not_located"))),
        theory=bounded(analysis.theory),
        evidence=bounded(analysis.evidence),
        confidence=analysis.confidence,
        still_valid=analysis.still_valid,
        related_to_change=analysis.related_to_change,
        requests=as_stored(analysis.requests, bounded),
        handover=bounded(analysis.handover),
    )
    progress.draft.lookups = diagnosis.requests if policy.analysis_may_gather(progress) else []
    progress.draft.analysis = ErrorAnalysis(
        error_type=next((failure.type for failure in trees.failures.values()), None),
        is_new_error=trees.kept.patch != ""
        and any(each.kept and each.result == "new_error" for each in progress.attempts),
        is_related_to_change=diagnosis.related_to_change
        and bool(trees.kept.patch or run.baseline.previous_change),
        root_cause_theory=diagnosis.theory,
    )


def gather(session: Session, tools: Toolkit) -> None:
    """Add the answers to the findings, which the rest of this iteration is shown."""
    trees, located, draft = session.loop.trees, session.loop.located, session.loop.progress.draft
    phase = session.phases.hypothesize
    tools.check_out(trees.kept.patch)
    failing = failing_targets(trees.kept, tools.report(trees.kept))
    for request in draft.lookups:
        finding, point = gathering.gather(request, tools.runner, failing)
        located.findings = [*(each for each in located.findings if each.request != finding.request), finding]
        Journal(session).record(f"Gathered {request.kind}: {finding.request.target}", "evidence")
        if point:
            phase.instrumentation_plan = phase.instrumentation_plan or InstrumentationPlan(
                approach="Watch variables while the failing tests run, without editing the source.",
                log_points=[],
            )
            phase.instrumentation_plan.log_points.append(point)
    draft.lookups, draft.gathers = [], draft.gathers + 1


def consult(session: Session, tools: Toolkit) -> None:
    """The one second opinion of a session. It is advice only, and never edits."""
    progress = session.loop.progress
    refresh_evidence(session, tools)
    model = tools.settings.consult_model or tools.client.model
    reply = prompt.ask(
        session,
        tools,
        "consult",
        lambda messages: tools.client.text(
            "consult", messages, model=tools.settings.consult_model, max_tokens=120
        ),
    )
    progress.consult = Consult(
        iteration=progress.iteration, model=model, advice=tools.bounded(reply.text, 3000)
    )
    Journal(session).record(f"Consulted {model}: {headline(progress.consult.advice, 200)}", "milestone")


def _ask_for_analysis(session: Session, tools: Toolkit) -> Analysis:
    """An unreadable reply is asked for once more. After that the loop goes on from the evidence alone."""
    small = tools.prompts.small_model

    def call(messages: list[Message]) -> Analysis:
        if small:
            return Analysis(
                theory=tools.client.structured("analyze", messages, Sentence, max_tokens=120).cause
            )
        return tools.client.structured("analyze", messages, Analysis)

    can_gather = policy.analysis_may_gather(session.loop.progress) and not small
    for unreadable in (False, True):
        with suppress(BadReplyError):
            analysis = prompt.ask(
                session, tools, "analyze", call, can_gather=can_gather, unreadable=unreadable
            )
            if analysis.theory.strip() or analysis.handover or analysis.requests:
                return analysis
    Journal(session).note("The model's analysis could not be read, twice; going on from the evidence alone")
    places = [f"{each.function} in {each.file}" for each in session.loop.located.evidence.suspects[:1]]
    theory = say("top_suspect", place=places[0]) if places else say("not_located")
    return Analysis(theory=theory, confidence=0.2)
