"""A patch whose only damage is other tests' snapshots. It is held back until these may be rewritten."""

from ..domain.ending import Conclusion
from ..domain.escalation import Escalation
from ..domain.markdown import fenced
from ..domain.text import counted, first_lines, listed
from ..host.phrases import say
from ..session.run import Draft, Held, Refusal, Tree
from ..session.session import Session
from ..workspace.patches import PatchConflictError
from . import hypotheses
from .journal import Journal
from .judge import Judge
from .toolkit import Toolkit
from .trees import keep
from .verification import verified

DIFFERENCE_ASKED_OF = 4000
_RULE = "changes_snapshots"


def hold(session: Session, tools: Toolkit, held: Held) -> None:
    """Save it as the partial patch, so that no way of ending can lose it."""
    session.loop.progress.held, session.loop.trees.best = held, held.tree
    tools.publish(held.tree, tools.folder.partial_patch)


def question(held: Held, earlier: Draft) -> Draft:
    """The start of an iteration in which the model sees the difference, and answers under the same theory."""
    reason = say(
        _RULE,
        tests=listed(held.update.tests, 3),
        difference=fenced(first_lines(held.update.difference, DIFFERENCE_ASKED_OF), "diff"),
    )
    answered = [rule for each in earlier.refusals for rule in each.asks]
    return Draft(
        diagnosis=earlier.diagnosis,
        analysis=earlier.analysis,
        update=earlier.update,
        refusals=[Refusal(reply="", reason=reason, rule=_RULE, asks=[_RULE, *answered])],
    )


def settle(session: Session, tools: Toolkit) -> None:
    """Take the held patch with its snapshots rewritten if the user allows that, and else hand it over."""
    run, held = session.loop, session.loop.progress.held
    assert held is not None
    progress, update = run.progress, held.update
    if not progress.updates_snapshots:
        progress.escalation = Escalation(kind="snapshots", tests=update.tests)
        return
    run.ending.snapshots = update.files
    said = f"Every target passes, with the snapshots of {counted(len(update.tests), 'other test')} rewritten."
    _accept(session, tools, held, update.tree, said)
    Journal(session).record(f"Rewrote the snapshots in {listed(update.files)}", "milestone")


def put_back(judge: Judge, held: Held) -> None:
    """On resuming, verify the held patch on the files as they are now. No model is asked."""
    session, tools = judge.session, judge.tools
    try:
        tools.check_out(held.tree.patch)
    except PatchConflictError:
        judge.journal.note("The patch that changes snapshots no longer fits the files, so it was left out")
        return
    suite, verdict = judge.try_whole()
    trial = verified(judge, tools.tested_tree(suite, verdict.targets, held.tree.changes))
    held.conclusion = held.conclusion or Conclusion(explanation="")
    if trial.update:
        held.tree, held.update = trial.tree, trial.update
        hold(session, tools, held)
        if session.loop.progress.updates_snapshots:
            settle(session, tools)
    elif trial.result == "passed":  # The user has brought the snapshots up to date.
        _accept(session, tools, held, trial.tree, trial.detail)
    else:
        judge.journal.note(f"The patch that changes snapshots was left out. {trial.detail}")


def _accept(session: Session, tools: Toolkit, held: Held, tree: Tree, detail: str) -> None:
    """The iteration that made the patch becomes the one that passed."""
    run, progress = session.loop, session.loop.progress
    progress.held = progress.repair = None
    run.ending.conclusion = held.conclusion
    keep(run.trees, tools, tree)
    for attempt, record in zip(progress.attempts, session.iterations, strict=True):
        if attempt.iteration == held.iteration:
            attempt.result, attempt.kept, attempt.detail = "passed", True, detail
            record.test_result.passed, record.test_result.compared_to_previous = True, "passed"
            record.test_result.output_summary = f"{tools.report(tree).summary()}. {detail}"
            record.next_action, progress.hypothesis = "resolved", attempt.hypothesis
    session.ruled_out = [each for each in session.ruled_out if each.id != progress.hypothesis]
    hypotheses.confirm(session, detail)
