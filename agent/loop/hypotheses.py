"""The life of a hypothesis: the nodes that take one up or give it up, and its record in the session."""

from itertools import count

from ..domain.text import counted
from ..host.phrases import say
from ..session.run import Conversation, Diagnosis, Tree
from ..session.schema import Hypothesis, HypothesisUpdate, Iteration, RuledOut, now
from ..session.session import Session
from . import policy
from .journal import Journal
from .toolkit import Toolkit
from .trees import error_line, keep


def update_hypothesis(session: Session, tools: Toolkit) -> None:
    progress, journal = session.loop.progress, Journal(session)
    diagnosis, hypothesis = progress.draft.diagnosis, current(session)
    assert diagnosis is not None
    evidence = diagnosis.evidence or diagnosis.theory
    progress.draft.handover = diagnosis.handover
    progress.draft.update = HypothesisUpdate(
        original_hypothesis=hypothesis.description if hypothesis else diagnosis.theory,
        still_valid=diagnosis.still_valid or hypothesis is None,
        new_confidence=diagnosis.confidence,
        evidence=evidence,
    )
    if policy.must_rethink(progress) and not diagnosis.handover:
        return
    untested = all(attempt.hypothesis != progress.hypothesis for attempt in progress.attempts)
    if hypothesis and untested and not diagnosis.still_valid:
        rule_out(session, say("given_up", evidence=evidence))
        hypothesis = None
    if hypothesis is None:
        hypothesis = raise_new(session, diagnosis)
    elif untested:
        hypothesis.title, hypothesis.description = diagnosis.title, diagnosis.theory
    add_evidence(session, diagnosis.evidence)
    journal.set_confidence(diagnosis.confidence, evidence)
    if not session.phases.hypothesize.complete:
        journal.complete_phase(2, f"First hypothesis: {hypothesis.title}")


def revert_all(session: Session, tools: Toolkit) -> None:
    trees = session.loop.trees
    undone = counted(len(trees.kept.changes) + (not trees.autofixed), "change")
    trees.last_gain = session.loop.progress.repair = None
    keep(trees, tools, trees.autofixed or trees.start)
    Journal(session).record(f"Undid all changes ({undone}) after a regression", "milestone")


def re_hypothesize(session: Session, tools: Toolkit) -> None:
    """Go back to the last gain with wider evidence, and rule out a hypothesis that was disproved."""
    progress, trees, stands = session.loop.progress, session.loop.trees, False
    draft = progress.draft
    if diagnosis := draft.diagnosis:
        reason = say("no_longer_valid", evidence=diagnosis.evidence or diagnosis.theory)
        draft.diagnosis, draft.update, draft.lookups, draft.rethought = None, None, [], True
    elif session.iterations[-1].next_action == "revert_all":
        reason = say("caused_regression", detail=progress.attempts[-1].detail)
        # That one edit broke something does not disprove the theory behind it, but a second does.
        results = [each.result for each in progress.attempts if each.hypothesis == progress.hypothesis]
        stands = results.count("regression") < 2
    else:
        reason = say("missed_twice")
    if not stands:
        rule_out(session, reason)
    Journal(session).set_confidence(min(0.2, session.dashboard.confidence / 10), reason)
    progress.repair = None
    progress.breadth += 1
    session.loop.conversation, tree = Conversation(), trees.last_gain or trees.autofixed or trees.start
    if tree.patch != trees.kept.patch:
        draft.ahead = ""  # Else the reply that gave up the old hypothesis serves for the new one.
    keep(trees, tools, tree)


def kept_iterations(session: Session, tree: Tree | None = None) -> list[Iteration]:
    """Those whose changes make up the tree, by default the kept one."""
    changes, attempts = (tree or session.loop.trees.kept).changes, session.loop.progress.attempts
    pairs = zip(session.iterations, attempts, strict=True)
    return [record for record, attempt in pairs if attempt.change in changes and attempt.kept]


def edited_files(session: Session, tree: Tree) -> list[str]:
    """Those of the tree's changes, but for a change to kindred places."""
    further = {attempt.iteration for attempt in session.loop.progress.attempts if attempt.extends}
    plans = {plan.iteration: plan.files for plan in session.planned_changes}
    records = (each for each in kept_iterations(session, tree) if each.iteration not in further)
    return [file for each in records for file in plans.get(each.iteration, [each.change.file or ""])]


def theory_of_patch(session: Session) -> str:
    theories = (record.error_analysis.root_cause_theory or "" for record in kept_iterations(session))
    return " ".join(dict.fromkeys(theories)).strip()


def current(session: Session) -> Hypothesis | None:
    return next((each for each in session.hypotheses if each.id == session.loop.progress.hypothesis), None)


def score(fraction: float) -> int:
    return max(1, min(10, round(fraction * 10)))


def raise_new(session: Session, diagnosis: Diagnosis) -> Hypothesis:
    """Add a hypothesis and make it the one under test."""
    progress, trees = session.loop.progress, session.loop.trees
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
    Journal(session).record(f"Hypothesis {hypothesis.id}: {hypothesis.title}", "hypothesis")
    return hypothesis


def add_evidence(session: Session, evidence: str) -> None:
    if evidence and (hypothesis := current(session)) and evidence not in (hypothesis.evidence or []):
        hypothesis.evidence = [*(hypothesis.evidence or []), evidence]


def confirm(session: Session, conclusion: str) -> None:
    if hypothesis := current(session):
        hypothesis.status, hypothesis.conclusion = "confirmed", conclusion
        hypothesis.evidence_strength_score = 10


def rule_out(session: Session, reason: str) -> None:
    """Let go of the current hypothesis. One that made more targets pass stays confirmed."""
    progress, hypothesis = session.loop.progress, current(session)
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
    Journal(session).record(f"Ruled out {hypothesis.id}: {reason}", "hypothesis")
