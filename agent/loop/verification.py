"""Verifying a pass: on the whole suite, more than once, owed to the patch, and as it will be delivered."""

from dataclasses import replace

from ..domain.escalation import Escalation
from ..domain.results import SuiteRun
from ..domain.text import counted, listed
from ..edits.generated import generated_output
from ..frameworks.identity import new_ids, swapped_cases
from ..frameworks.verdict import Verdict
from ..host.phrases import say
from ..session.run import Tree
from ..session.session import Session
from ..workspace.copy import Written
from ..workspace.patches import PatchConflictError
from .judge import Judge
from .toolkit import Toolkit
from .trial import trial_of


def verify(session: Session, tools: Toolkit) -> None:
    """Replace the trial that passed by a stricter one."""
    judge, task, draft = Judge(session, tools), session.loop.task, session.loop.progress.draft
    assert draft.trial is not None
    passed, in_batch = draft.trial.tree, bool(task.given_start and task.given_start.in_batch)

    # Beside a change to kindred places, the tests cannot tell which part is needed.
    least = passed if draft.extends else _needed_part(judge, passed)
    for tree in {each.patch: each for each in (least, passed)}.values():
        tools.check_out(tree.patch)
        suite = tools.report(tree)
        suite, verdict = judge.try_whole() if suite.part and not in_batch else (suite, judge.judge(suite))
        if verdict.result == "passed":
            break
    else:
        draft.trial = trial_of(judge, suite, verdict, passed.changes)
        return
    tree = tools.tested_tree(suite, verdict.targets, tree.changes)
    draft.trial = trial_of(judge, *_confirmed(judge, tree, verdict, in_batch=in_batch), tree.changes)
    if draft.trial.result != "passed":
        draft.trial.is_hopeless = True
    elif dropped := len(passed.changes) - len(tree.changes):
        judge.journal.record(f"Dropped {counted(dropped, 'change')} that the pass does not need", "milestone")


def _confirmed(judge: Judge, tree: Tree, verdict: Verdict, *, in_batch: bool) -> tuple[SuiteRun, Verdict]:
    """The last word on a tree that has passed once. The copy is left as it would be delivered."""
    suite = judge.tools.report(tree)
    if objection := _swapped_case(judge, tree):
        return suite, replace(verdict, result="regression", detail=objection)
    # The run without the patch lies between two with it, so that no one moment can account for the pass.
    unearned, written_anyway = judge.passing_unchanged(tree, judge.trees.start.targets)
    if unearned:
        judge.session.loop.progress.escalation = Escalation(kind="passes_unchanged", tests=unearned)
        return suite, replace(verdict, result="same_error", detail=say("passes_unchanged", test=unearned[0]))
    if failing := judge.repeat_pass(tree):
        return suite, replace(verdict, result="same_error", detail=say("pass_not_repeated", test=failing[0]))
    if _take_in_output(judge, tree, written_anyway):
        return judge.try_nearest() if in_batch else judge.try_whole()
    return suite, verdict


def _needed_part(judge: Judge, tree: Tree) -> Tree:
    """The tree without the earlier changes that it passes without. Each stays or goes whole."""
    tools = judge.tools
    for change in tree.changes[:-1]:
        others = [each for each in tree.changes if each != change]
        try:
            tools.workspace.restore(*map(tools.folder.patch, others))
        except PatchConflictError:
            continue
        suite, verdict = judge.probe()
        if verdict.result == "passed":
            tree = tools.tested_tree(suite, verdict.targets, others)
    return tree


def _swapped_case(judge: Judge, tree: Tree) -> str:
    """Where the source supplies a test's parameters, a patch can swap a failing case for another."""
    tools, workspace = judge.tools, judge.tools.workspace
    renamed = new_ids(tools.report(judge.trees.start), tools.report(tree), judge.baseline.unstable)
    for old, new in list(renamed.items())[:3]:
        judge.journal.note(f"The test {old} is now called {new}")
    if all(map(workspace.is_allowed, workspace.edited())):
        return ""
    targets = {old: renamed[old] for old in judge.trees.start.targets if old in renamed}
    swapped = swapped_cases(targets, tools.patch_text(tree))
    return say("swaps_case", old=swapped[0], new=targets[swapped[0]]) if swapped else ""


def _take_in_output(judge: Judge, tree: Tree, written_anyway: Written) -> bool:
    """Add to the patch what the command has just made from it. Gives whether there was any."""
    workspace = judge.tools.workspace

    def run_again() -> Written:
        workspace.runs.undo()
        judge.run_targets(tree.targets)
        return workspace.written()

    output = generated_output(workspace, written_anyway, run_again)
    for path, data in output.items():
        workspace.write(path, data)
    if output:
        judge.journal.record(
            f"Added what the command makes from the patch: {listed(list(output))}", "milestone"
        )
    return bool(output)
