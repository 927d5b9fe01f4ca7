"""The life of a hypothesis: raised, then confirmed or ruled out."""

from itertools import count

from ..session.run import Diagnosis
from ..session.schema import Hypothesis, RuledOut, now
from ..session.session import Session
from . import journal, trees


def current(session: Session) -> Hypothesis | None:
    return next((each for each in session.hypotheses if each.id == session.loop.hypothesis), None)


def score(fraction: float) -> int:
    return max(1, min(10, round(fraction * 10)))


def raise_new(session: Session, diagnosis: Diagnosis) -> Hypothesis:
    """Add a hypothesis and make it the one under test."""
    run = session.loop
    taken = {each.id for each in session.hypotheses} | {entry.id for entry in session.ruled_out}
    failing = 1 - run.kept.passing / len(run.targets) if run.targets else 1
    hypothesis = Hypothesis(
        id=next(name for number in count(1) if (name := f"h{number}") not in taken),
        title=diagnosis.title,
        description=diagnosis.theory,
        likelihood=score(diagnosis.confidence),
        status="testing",
        evidence_strength_score=score(diagnosis.confidence),
        testability_score=10,
        impact_scope=score(failing),
        reasoning=diagnosis.evidence or diagnosis.theory,
        evidence=[diagnosis.evidence] if diagnosis.evidence else [],
        logs=[trees.error_line(test, failure) for test, failure in run.failures.items()][:3],
    )
    session.hypotheses.append(hypothesis)
    session.dashboard.hypothesis_count = session.phases.hypothesize.hypotheses_generated = len(
        session.hypotheses
    )
    run.hypothesis = hypothesis.id
    journal.record(session, f"Hypothesis {hypothesis.id}: {hypothesis.title}", "hypothesis")
    return hypothesis


def add_evidence(session: Session, evidence: str) -> None:
    if evidence and (hypothesis := current(session)) and evidence not in (hypothesis.evidence or []):
        hypothesis.evidence = [*(hypothesis.evidence or []), evidence]


def confirm(session: Session, conclusion: str) -> None:
    if hypothesis := current(session):
        hypothesis.status, hypothesis.conclusion = "confirmed", conclusion
        hypothesis.evidence_strength_score = 10


def rule_out(session: Session, reason: str) -> None:
    """Let go of the current hypothesis. One that won a foothold stays confirmed."""
    run, hypothesis = session.loop, current(session)
    run.hypothesis = ""
    if hypothesis is None or hypothesis.status == "confirmed":
        return
    hypothesis.status = "rejected"
    hypothesis.conclusion = hypothesis.rejection_reason = reason
    tried = [attempt for attempt in run.attempts if attempt.hypothesis == hypothesis.id]
    evidence = [f"Iteration {attempt.iteration}: {attempt.detail}" for attempt in tried]
    session.ruled_out.append(
        RuledOut(id=hypothesis.id, title=hypothesis.title, reason=reason, evidence=evidence, timestamp=now())
    )
    journal.record(session, f"Ruled out {hypothesis.id}: {reason}", "hypothesis")
