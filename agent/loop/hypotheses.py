"""The life of a hypothesis: raised, then confirmed or ruled out."""

from itertools import count

from ..session.run import Diagnosis, Progress, Trees
from ..session.schema import Hypothesis, RuledOut, now
from ..session.session import Session
from .journal import Journal
from .trees import error_line


def current(session: Session, progress: Progress) -> Hypothesis | None:
    return next((each for each in session.hypotheses if each.id == progress.hypothesis), None)


def score(fraction: float) -> int:
    return max(1, min(10, round(fraction * 10)))


def raise_new(journal: Journal, progress: Progress, trees: Trees, diagnosis: Diagnosis) -> Hypothesis:
    """Add a hypothesis and make it the one under test."""
    session = journal.session
    taken = {each.id for each in session.hypotheses} | {entry.id for entry in session.ruled_out}
    failing = 1 - trees.kept.passing / len(trees.kept.targets) if trees.kept.targets else 1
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
        logs=[error_line(test, failure) for test, failure in trees.failures.items()][:3],
    )
    session.hypotheses.append(hypothesis)
    session.dashboard.hypothesis_count = session.phases.hypothesize.hypotheses_generated = len(
        session.hypotheses
    )
    progress.hypothesis = hypothesis.id
    journal.record(f"Hypothesis {hypothesis.id}: {hypothesis.title}", "hypothesis")
    return hypothesis


def add_evidence(journal: Journal, progress: Progress, evidence: str) -> None:
    if (
        evidence
        and (hypothesis := current(journal.session, progress))
        and evidence not in (hypothesis.evidence or [])
    ):
        hypothesis.evidence = [*(hypothesis.evidence or []), evidence]


def confirm(journal: Journal, progress: Progress, conclusion: str) -> None:
    if hypothesis := current(journal.session, progress):
        hypothesis.status, hypothesis.conclusion = "confirmed", conclusion
        hypothesis.evidence_strength_score = 10


def rule_out(journal: Journal, progress: Progress, reason: str) -> None:
    """Let go of the current hypothesis. One that won a foothold stays confirmed."""
    session, hypothesis = journal.session, current(journal.session, progress)
    progress.hypothesis = ""
    if hypothesis is None or hypothesis.status == "confirmed":
        return
    hypothesis.status = "rejected"
    hypothesis.conclusion = hypothesis.rejection_reason = reason
    tried = [attempt for attempt in progress.attempts if attempt.hypothesis == hypothesis.id]
    evidence = [f"Iteration {attempt.iteration}: {attempt.detail}" for attempt in tried]
    session.ruled_out.append(
        RuledOut(id=hypothesis.id, title=hypothesis.title, reason=reason, evidence=evidence, timestamp=now())
    )
    journal.record(f"Ruled out {hypothesis.id}: {reason}", "hypothesis")
