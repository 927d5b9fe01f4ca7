"""Verifying a pass: on the whole suite, more than once, owed to the patch, and as it will be delivered."""

from collections.abc import Mapping
from dataclasses import replace

from ..domain.diffs import without_headers
from ..domain.escalation import Escalation
from ..domain.ids import parse_id
from ..domain.results import SuiteRun, own_tests
from ..domain.text import counted, first_lines, listed, printable
from ..edits.change import file_change
from ..edits.generated import generated_output
from ..frameworks.identity import new_ids, swapped_cases
from ..frameworks.node.inline_snapshots import with_new_snapshots
from ..frameworks.verdict import Verdict
from ..host.phrases import say
from ..session.run import SnapshotUpdate, Tree, Trial
from ..session.session import Session
from ..workspace.copy import Written
from ..workspace.patches import PatchConflictError
from ..workspace.textfile import TextFile
from .judge import Judge
from .toolkit import Toolkit
from .trial import trial_of

DIFFERENCE_LIMIT = 20_000


def verify(session: Session, tools: Toolkit) -> None:
    """Replace the trial that passed, or would with new snapshots, by a stricter one."""
    draft = session.loop.progress.draft
    assert draft.trial is not None
    draft.trial = verified(Judge(session, tools), draft.trial.tree)


def verified(judge: Judge, passed: Tree) -> Trial:
    tools, progress, given = judge.tools, judge.session.loop.progress, judge.session.loop.task.given_start
    # Only the whole suite shows every snapshot that is to be rewritten.
    in_batch = bool(given and given.in_batch) and not progress.updates_snapshots

    # Beside a change to kindred places, the tests cannot tell which part is needed.
    least = passed if progress.draft.extends else _needed_part(judge, passed)
    for tree in {each.patch: each for each in (least, passed)}.values():
        tools.check_out(tree.patch)
        suite = tools.report(tree)
        verdict = judge.judge(suite)
        if suite.part and (verdict.snapshots or not in_batch):
            suite, verdict = judge.try_whole()
        if verdict.result == "passed":
            break
    else:
        trial = trial_of(judge, suite, verdict, passed.changes)
        return _with_snapshots_rewritten(judge, trial, verdict) if trial.changes_snapshots else trial
    trial = _confirmed_trial(
        judge, tools.tested_tree(suite, verdict.targets, tree.changes), verdict, in_batch
    )
    if trial.result == "passed" and (dropped := len(passed.changes) - len(tree.changes)):
        judge.journal.record(f"Dropped {counted(dropped, 'change')} that the pass does not need", "milestone")
    return trial


def _confirmed_trial(judge: Judge, tree: Tree, verdict: Verdict, in_batch: bool = False) -> Trial:
    trial = trial_of(judge, *_confirmed(judge, tree, verdict, in_batch=in_batch), tree.changes)
    trial.is_hopeless = trial.result != "passed"
    return trial


def _with_snapshots_rewritten(judge: Judge, trial: Trial, verdict: Verdict) -> Trial:
    """The trial with its update, if all passes with that. Else it is a regression like any other.

    It is tried even if the user has not allowed it, since a snapshot may hide its test's next failure.
    """
    tools, workspace = judge.tools, judge.tools.workspace
    if not (files := _updated_snapshots(judge, verdict.snapshots)):
        return trial
    if objection := _written_secret(tools, files):
        return trial.model_copy(update={"detail": objection})
    diff = b"".join(workspace.patch_for(path, workspace.content(path), data) for path, data in files.items())
    for path, data in files.items():
        workspace.write(path, data)
    accepted = dict(workspace.accepted)
    workspace.accept_edits(files)
    suite, now = judge.try_whole()
    updated = trial_of(judge, suite, now, trial.tree.changes)
    if now.result == "passed":
        updated = _confirmed_trial(judge, updated.tree, now)
    workspace.accepted = accepted  # No later patch may pass by writing the same itself.
    if updated.result != "passed":
        return trial.model_copy(update={"detail": say("despite_snapshots", detail=updated.detail)})
    difference = without_headers(printable(tools.readable(diff)))
    trial.tree.targets = verdict.targets  # The tests of the snapshots are not to be mended.
    trial.update = SnapshotUpdate(
        tree=updated.tree,
        tests=verdict.snapshots,
        files=list(files),
        difference=first_lines(difference, DIFFERENCE_LIMIT),
    )
    return trial


def _updated_snapshots(judge: Judge, tests: list[str]) -> dict[str, bytes]:
    """The files that change when the runner updates these tests' snapshots. The copy stays as it is."""
    workspace, modules = judge.tools.workspace, sorted({parse_id(test).module for test in tests})
    workspace.runs.undo()
    # Whole files run, since a snapshot's name may count the tests before it that have the same title.
    run = judge.tools.runner.run(None if judge.baseline.needs_order else modules, update_snapshots=tests)
    written = workspace.written()
    workspace.runs.undo()
    files = {
        path: with_new_snapshots(path, workspace.content(path) or b"", data)
        for path in run.snapshots
        if (data := written.get(path)) is not None
    }
    files = {path: data for path, data in files.items() if data != workspace.content(path)}
    return files | _formatted(judge.tools, {path: files[path] for path in modules if path in files})


def _formatted(tools: Toolkit, files: dict[str, bytes]) -> dict[str, bytes]:
    """An inline snapshot of another length may need its line to be broken otherwise."""
    workspace = tools.workspace
    before = {path: workspace.content(path) for path in files}
    edits = {path: workspace.content(path) for path in workspace.edited()}
    workspace.replace(edits | files)
    made = tools.stylist.formatted(before)[0]
    workspace.replace(edits)
    return {
        path: file_change(workspace, path, TextFile(data).lines).data or b"" for path, data in made.items()
    }


def _confirmed(judge: Judge, tree: Tree, verdict: Verdict, *, in_batch: bool) -> tuple[SuiteRun, Verdict]:
    """The last word on a tree that has passed once. The copy is left as it would be delivered."""
    suite = judge.tools.report(tree)
    if objection := _swapped_case(judge, tree):
        return suite, replace(verdict, result="regression", detail=objection)
    # The run without the patch lies between two with it, so that no one moment can account for the pass.
    unearned, written_anyway = judge.passing_unchanged(tree, judge.trees.start.targets)
    if unearned and set(own_tests(judge.trees.start.targets)) - set(unearned):
        judge.set_aside(unearned, "flaky")
        verdict = judge.judge(suite)
        tree.targets = verdict.targets
    elif unearned:
        judge.session.loop.progress.escalation = Escalation(kind="passes_unchanged", tests=unearned)
        return suite, replace(verdict, result="same_error", detail=say("passes_unchanged", test=unearned[0]))
    if failing := judge.repeat_pass(tree):
        return suite, replace(verdict, result="same_error", detail=say("pass_not_repeated", test=failing[0]))
    if output := _output(judge, tree, written_anyway):
        if objection := _written_secret(judge.tools, output):
            return suite, replace(verdict, result="regression", detail=objection)
        for path, data in output.items():
            judge.tools.workspace.write(path, data)
        judge.journal.record(
            f"Added what the command makes from the patch: {listed(list(output))}", "milestone"
        )
        return judge.try_nearest() if in_batch else judge.try_whole()
    return suite, verdict


def _needed_part(judge: Judge, tree: Tree) -> Tree:
    """The tree without the earlier changes that it passes without. Each stays or goes whole."""
    tools = judge.tools
    # The check that asked for the tools' own fixes is not among the nearest tests.
    for change in (each for each in tree.changes[:-1] if each != judge.session.loop.style.autofix_patch):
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


def _output(judge: Judge, tree: Tree, written_anyway: Written) -> Written:
    """What the command has just made from the patch."""
    workspace = judge.tools.workspace

    def run_again() -> Written:
        workspace.runs.undo()
        judge.run_targets(tree.targets)
        return workspace.written()

    return generated_output(workspace, written_anyway, run_again)


def _written_secret(tools: Toolkit, files: Mapping[str, bytes | None]) -> str:
    """The tests see the user's secrets, so what they write may not join a patch unread."""
    paths = (
        path for path, data in files.items() if tools.masker.gains_secret(tools.workspace.content(path), data)
    )
    return next((say("tests_write_secret", path=path) for path in paths), "")
