"""The nodes that think and change no code: analyze, gather what the model asks to see, and consult."""

from collections import defaultdict
from contextlib import suppress

from ..domain.suspects import Finding
from ..domain.text import headline
from ..evidence import gather as gathering
from ..host.phrases import say
from ..llm.structured import BadReplyError, read_object
from ..session.run import Consult, Diagnosis
from ..session.schema import ErrorAnalysis, InstrumentationPlan
from ..session.session import Session
from . import commands, policy, prompt
from .journal import Journal
from .replies import Analysis, Parts, Sentence, as_stored
from .suspects import refresh_evidence
from .toolkit import Toolkit
from .trees import failing_targets


def analyze(session: Session, tools: Toolkit) -> None:
    run = session.loop
    trees, progress = run.trees, run.progress
    refresh_evidence(session, tools)
    analysis = Parts(progress.draft.ahead).analysis() or _ask_for_analysis(session, tools)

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
    progress.draft.lookups = diagnosis.requests if policy.may_gather(progress) else []
    progress.draft.analysis = ErrorAnalysis(
        error_type=next((failure.type for failure in trees.failures.values()), None),
        is_new_error=trees.kept.patch != ""
        and any(each.kept and each.result == "new_error" for each in progress.attempts),
        is_related_to_change=diagnosis.related_to_change
        and bool(trees.kept.patch or run.baseline.previous_change),
        root_cause_theory=diagnosis.theory,
    )


def gather(session: Session, tools: Toolkit) -> None:
    """Add the answers to the findings, which the next request shows."""
    trees, located, draft = session.loop.trees, session.loop.located, session.loop.progress.draft
    phase = session.phases.hypothesize
    tools.check_out(trees.kept.patch)
    failing = failing_targets(trees.kept, tools.report(trees.kept)) or trees.kept.targets
    experiments = [request for request in draft.lookups if request.kind == "run"]
    located.findings += commands.experiments(session, tools, experiments)
    for request in (each for each in draft.lookups if each not in experiments):
        finding, point = gathering.gather(request, tools.runner, failing, _lines_seen(session))
        is_repeat = finding in located.findings
        located.findings.append(Finding(request=finding.request, text="") if is_repeat else finding)
        Journal(session).record(f"Gathered {request.kind}: {finding.request.target}", "evidence")
        if point:
            phase.instrumentation_plan = phase.instrumentation_plan or InstrumentationPlan(
                approach="Watch variables while the failing tests run, without editing the source.",
                log_points=[],
            )
            phase.instrumentation_plan.log_points.append(point)
    draft.lookups, draft.gathers = [], draft.gathers + 1


def _lines_seen(session: Session) -> dict[str, set[int]]:
    run, seen = session.loop, defaultdict[str, set[int]](set)
    for pieces in (run.progress.draft.shown_lines, *(finding.lines for finding in run.located.findings)):
        for file, spans in pieces.items():
            seen[file].update(line for first, last in spans for line in range(first, last + 1))
    return seen


def consult(session: Session, tools: Toolkit) -> None:
    """The one second opinion of a session. It is advice only, and never edits."""
    progress = session.loop.progress
    refresh_evidence(session, tools)
    model = tools.settings.consult_model or tools.client.model
    reply = prompt.ask(session, tools, "consult", model=tools.settings.consult_model, max_tokens=120)
    progress.draft.ahead = ""  # It was written without the advice.
    progress.consult = Consult(
        iteration=progress.iteration, model=model, advice=tools.bounded(reply.text, 3000)
    )
    Journal(session).record(f"Consulted {model}: {headline(progress.consult.advice, 200)}", "milestone")


def _ask_for_analysis(session: Session, tools: Toolkit) -> Analysis:
    """An unreadable reply is asked for once more. After that the loop goes on from the evidence alone."""
    draft, small = session.loop.progress.draft, tools.prompts.small_model
    for unreadable in (False, True):
        form = Sentence if small else Analysis
        reply = prompt.ask(
            session, tools, "analyze", unreadable=unreadable, schema=form, max_tokens=120 * small
        )
        if small:
            with suppress(BadReplyError):
                if cause := read_object(reply.text, Sentence).cause.strip():
                    return Analysis(theory=cause)
        elif analysis := (parts := Parts(reply.text)).analysis():
            draft.ahead = prompt.to_keep(reply, tools) if parts.has_edit else ""
            return analysis
    Journal(session).note("The model's analysis could not be read, twice; going on from the evidence alone")
    places = [f"{each.function} in {each.file}" for each in session.loop.located.evidence.suspects[:1]]
    theory = say("top_suspect", place=places[0]) if places else say("not_located")
    return Analysis(theory=theory, confidence=0.2)
