"""The steps that take up a hypothesis, or give one up with the changes made for it."""

from ..domain.text import counted
from ..host.phrases import say
from ..session.iteration import HypothesisUpdate
from ..session.run import Progress, Trees
from . import hypotheses, iterations, policy
from .journal import Journal
from .step import Changes
from .toolkit import Toolkit
from .trees import keep


def update_hypothesis(
    tools: Toolkit, trees: Changes[Trees], progress: Changes[Progress], journal: Journal
) -> None:
    diagnosis, hypothesis = progress.draft.diagnosis, hypotheses.current(journal.session, progress)
    assert diagnosis is not None
    progress.draft.update = HypothesisUpdate(
        original_hypothesis=hypothesis.description if hypothesis else diagnosis.theory,
        still_valid=diagnosis.still_valid or hypothesis is None,
        new_confidence=diagnosis.confidence,
        evidence=diagnosis.evidence or diagnosis.theory,
    )
    if policy.must_rethink(progress) and not diagnosis.handover:
        return
    untested = all(attempt.hypothesis != progress.hypothesis for attempt in progress.attempts)
    if hypothesis and untested and not diagnosis.still_valid:
        hypotheses.rule_out(
            journal, progress, say("given_up", evidence=diagnosis.evidence or diagnosis.theory)
        )
        hypothesis = None
    if hypothesis is None:
        hypothesis = hypotheses.raise_new(journal, progress, trees, diagnosis)
    elif untested:
        hypothesis.title, hypothesis.description = diagnosis.title, diagnosis.theory
    hypotheses.add_evidence(journal, progress, diagnosis.evidence)
    journal.set_confidence(diagnosis.confidence, diagnosis.evidence or diagnosis.theory)
    if not journal.session.phases.hypothesize.complete:
        journal.complete_phase(2, f"First hypothesis: {hypothesis.title}")
    if diagnosis.handover:
        iterations.hand_over(tools, trees, progress, journal, diagnosis.handover)


def revert_all(tools: Toolkit, trees: Changes[Trees], progress: Changes[Progress], journal: Journal) -> None:
    undone = counted(len(trees.kept.changes) + 1, "change")
    trees.foothold = progress.before_pair = progress.mending = None
    keep(trees, tools, trees.start)
    journal.record(f"Undid all changes ({undone}) after a regression", "milestone")


def re_hypothesize(
    tools: Toolkit, trees: Changes[Trees], progress: Changes[Progress], journal: Journal
) -> None:
    """Go back to the last foothold with wider evidence, and rule out a hypothesis that was disproved."""
    stands = False
    if diagnosis := progress.draft.diagnosis:
        reason = say("no_longer_valid", evidence=diagnosis.evidence or diagnosis.theory)
        progress.draft.diagnosis, progress.draft.rethought = None, True
    elif journal.session.iterations[-1].next_action == "revert_all":
        reason = say("caused_regression", detail=progress.attempts[-1].detail)
        # That one edit broke something does not disprove the theory behind it, but a second does.
        stands = (
            sum(
                each.hypothesis == progress.hypothesis and each.result == "regression"
                for each in progress.attempts
            )
            < 2
        )
    else:
        reason = say("missed_twice")
    if not stands:
        hypotheses.rule_out(journal, progress, reason)
    journal.set_confidence(min(0.2, journal.session.dashboard.confidence / 10), reason)
    progress.before_pair = progress.mending = None
    progress.breadth += 1
    keep(trees, tools, trees.foothold or trees.start)
