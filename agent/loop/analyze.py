"""The steps that think and change no code: analyze, gather what the analysis asks for, and consult."""

from collections.abc import Sequence
from contextlib import suppress

from ..domain.suspects import Lookup
from ..domain.text import headline
from ..evidence import gather as gathering
from ..host.phrases import say
from ..llm.client import BadReplyError, Message
from ..session.iteration import ErrorAnalysis
from ..session.run import (
    Baseline,
    Consult,
    Diagnosis,
    Located,
    Progress,
    Trees,
)
from ..session.schema import InstrumentationPlan
from ..session.session import Session
from . import policy, prompt
from .journal import Journal
from .locate import collect_evidence
from .replies import Analysis, Sentence
from .step import Changes
from .toolkit import Toolkit
from .trees import failing_targets

REQUESTS_PER_GATHER = 5


def analyze(
    session: Session,
    tools: Toolkit,
    baseline: Baseline,
    trees: Trees,
    located: Changes[Located],
    progress: Changes[Progress],
    journal: Journal,
) -> None:
    if located.evidence_patch != trees.kept.patch:
        collect_evidence(tools, baseline, trees, located, journal)
    if not progress.draft.gathers:  # What an earlier iteration fetched is not sent again.
        located.findings = []
    analysis = _ask_for_analysis(session, tools, located, progress, journal)

    bounded = tools.bounded
    progress.draft.diagnosis = diagnosis = Diagnosis(
        title=headline(bounded(analysis.title or analysis.theory or say("not_located"))),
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
    progress.draft.analysis = ErrorAnalysis(
        error_type=next((failure.type for failure in trees.failures.values()), None),
        is_new_error=trees.kept.patch != ""
        and any(each.kept and each.result == "new_error" for each in progress.attempts),
        is_related_to_change=diagnosis.related_to_change
        and bool(trees.kept.patch or baseline.previous_change),
        root_cause_theory=diagnosis.theory,
    )


def gather(
    tools: Toolkit, trees: Trees, located: Changes[Located], progress: Changes[Progress], journal: Journal
) -> None:
    assert progress.draft.diagnosis is not None
    fetch(progress.draft.diagnosis.requests, tools, trees, located, progress, journal)


def fetch(
    requests: Sequence[Lookup],
    tools: Toolkit,
    trees: Trees,
    located: Located,
    progress: Progress,
    journal: Journal,
) -> None:
    """Add the answers to the findings, which the rest of this iteration is shown."""
    phase = journal.session.phases.hypothesize
    tools.check_out(trees.kept.patch)
    failing = failing_targets(trees.kept, tools.report(trees.kept))
    for request in requests[:REQUESTS_PER_GATHER]:
        finding, point = gathering.gather(request, tools.workspace, tools.runner, failing, tools.masker)
        located.findings = [*(each for each in located.findings if each.request != finding.request), finding]
        journal.record(f"Gathered {request.kind}: {finding.request.target}", "evidence")
        if point:
            phase.instrumentation_plan = phase.instrumentation_plan or InstrumentationPlan(
                approach="Watch variables while the failing tests run, without editing the source.",
                log_points=[],
            )
            phase.instrumentation_plan.log_points.append(point)
    progress.draft.gathers += 1


def consult(
    session: Session,
    tools: Toolkit,
    baseline: Baseline,
    trees: Trees,
    located: Changes[Located],
    progress: Changes[Progress],
    journal: Journal,
) -> None:
    """The one second opinion of a session. It is advice only, and never edits."""
    if located.evidence_patch != trees.kept.patch:
        collect_evidence(tools, baseline, trees, located, journal)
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
    journal.record(f"Consulted {model}: {headline(progress.consult.advice, 200)}", "milestone")


def _ask_for_analysis(
    session: Session, tools: Toolkit, located: Located, progress: Progress, journal: Journal
) -> Analysis:
    """An unreadable reply is asked for once more. After that the loop goes on from the evidence alone."""
    small = tools.prompts.small_model

    def call(messages: list[Message]) -> Analysis:
        if small:
            return Analysis(
                theory=tools.client.structured("analyze", messages, Sentence, max_tokens=120).cause
            )
        return tools.client.structured("analyze", messages, Analysis)

    can_gather = policy.may_gather(progress) and not small
    for unreadable in (False, True):
        with suppress(BadReplyError):
            analysis = prompt.ask(
                session, tools, "analyze", call, can_gather=can_gather, unreadable=unreadable
            )
            if analysis.theory.strip() or analysis.handover or analysis.requests:
                return analysis
    journal.note("The model's analysis could not be read, twice; going on from the evidence alone")
    places = [f"{each.function} in {each.file}" for each in located.evidence.suspects[:1]]
    theory = say("top_suspect", place=places[0]) if places else say("not_located")
    return Analysis(theory=theory, confidence=0.2)
