"""Before any model is asked: the fixes that a failing format check or linter can make by itself."""

from collections.abc import Collection

from ..domain.change import ChangeSet
from ..domain.ending import Conclusion
from ..domain.file_names import is_migration
from ..domain.ids import parse_id
from ..domain.results import WHOLE_COMMAND, linter_of
from ..domain.text import headline, listed
from ..edits.change import LINE_LIMIT, written_change
from ..edits.generated import is_generated
from ..frameworks.linters.fixes import FixableCheck, fixable_checks
from ..frameworks.linters.stylist import started_in
from ..frameworks.testcode import alters_tests
from ..host.process import Execution
from ..session.run import Draft, Trial
from ..session.schema import ErrorAnalysis
from ..session.session import Session
from ..workspace.copy import Workspace
from ..workspace.textfile import TextFile
from .change import record
from .journal import Journal
from .toolkit import Toolkit
from .trees import failing_targets, keep


def is_worth_trying(session: Session, tools: Toolkit) -> bool:
    """Whether a target may be the objection of a tool that has fixes."""
    tree = session.loop.trees.kept
    failing = failing_targets(tree, tools.report(tree))
    return any(test == WHOLE_COMMAND or linter_of(test) for test in failing) and bool(_checks(tools))


def apply_fixes(session: Session, tools: Toolkit) -> None:
    """Leave the tools' fixes in the draft as one change, if they have any."""
    run, workspace = session.loop, tools.workspace
    tools.check_out(run.trees.kept.patch)
    failing = failing_targets(run.trees.kept, tools.report(run.trees.kept))
    fixed: dict[str, bytes] = {}
    used: dict[FixableCheck, list[str]] = {}
    for check in _checks(tools):
        if made := _fixed_by(tools, check, failing, fixed):
            used[check], fixed = sorted(made), fixed | made
            workspace.replace({path: workspace.content(path) for path in workspace.edited()} | made)
    tools.check_out(run.trees.kept.patch)
    files = [
        written_change(workspace, *each)
        for each in sorted(fixed.items())
        if each[1] != workspace.content(each[0])
    ]
    if not files:
        run.progress.draft = Draft()
        return
    commands = [tools.bounded(check.fix, 200) for check in used]
    description = f"Apply the fixes of {listed([f'`{each}`' for each in commands])}."
    change = ChangeSet(files, description)
    if len(files) > 1 or change.lines_changed > LINE_LIMIT:
        change = ChangeSet(files, description, plan=description)
    workspace.apply(change)
    record(session, tools, change)
    workspace.accept_edits(fixed)
    draft = run.progress.draft
    run.style.autofix, run.style.autofix_patch = commands, draft.change_patch
    draft.conclusion = conclusion = _conclusion(tools, used)
    draft.analysis = ErrorAnalysis(
        error_type=conclusion.category,
        is_new_error=False,
        is_related_to_change=False,
        root_cause_theory=conclusion.explanation,
    )
    Journal(session).record(f"With no model: {description}", "milestone")


def settle(session: Session, tools: Toolkit, trial: Trial) -> None:
    """Fixes that leave something failing cost no iteration. Unless they do harm, the model starts on them."""
    run, journal = session.loop, Journal(session)
    if trial.result == "regression" or trial.is_hopeless:
        run.style.autofix, run.style.autofix_patch = [], ""
        tools.workspace.accepted.clear()
        journal.note(f"The tools' own fixes were undone. {headline(trial.detail, 300)}")
    else:
        keep(run.trees, tools, trial.tree)
        # A step that has no results of its own shows no gain while anything else fails.
        run.trees.last_gain = run.trees.best = trial.tree
        tools.publish(trial.tree, tools.folder.partial_patch)
        run.trees.autofixed = trial.tree if trial.tree.changes == [run.style.autofix_patch] else None
        journal.record(f"Kept the tools' own fixes: {tools.report(trial.tree).summary()}", "milestone")
    run.progress.draft, run.progress.next_action = Draft(), "escalate" if run.progress.escalation else None


def _checks(tools: Toolkit) -> list[FixableCheck]:
    return fixable_checks(tools.workspace, tools.runner.command, tools.settings)


def _fixed_by(
    tools: Toolkit, check: FixableCheck, failing: Collection[str], touched: Collection[str]
) -> dict[str, bytes]:
    """What the check's fix makes of the files. `touched` are those that an earlier fix has changed."""
    workspace, tool = tools.workspace, check.tool

    def written_by(command: str) -> tuple[Execution, dict[str, bytes]]:
        script = started_in(workspace, workspace.root / check.folder, f"{check.variables}\n{command}")
        done = tools.runner.execute(script, seconds=tools.settings.test_timeout)
        written = workspace.written().items() if done.status is not None else ()
        workspace.runs.undo()
        return done, {path: data for path, data in written if data is not None and workspace.is_visible(path)}

    def is_red() -> bool:
        done = written_by(check.check)[0]
        return bool(done.status or (tool.fails_quietly and done.output.strip()))

    ours = (
        test for test in failing if tool.kind == "lint" and (linter_of(test) or "").startswith(tool.program)
    )
    named = {parse_id(test).module for test in ours}
    is_for_all = not named and WHOLE_COMMAND in failing
    named.update(touched if tool.kind == "format" else ())
    if not (is_for_all := is_for_all and is_red()) and not named:
        return {}
    made = {path: data for path, data in written_by(check.fix)[1].items() if is_for_all or path in named}
    closed = [path for path in made if check.layout != check.fix and _is_closed(workspace, path, made[path])]
    laid_out = written_by(check.layout)[1] if closed and check.layout else {}
    return {
        path: data
        for path in made
        if (data := laid_out.get(path) if path in closed else made[path]) is not None
    }


def _is_closed(workspace: Workspace, path: str, data: bytes) -> bool:
    """What no edit may change gets a new layout at most: an import that seems unused may bring in a test."""
    old, new = (TextFile(each or b"").lines for each in (workspace.content(path), data))
    is_guarded = (
        is_generated(workspace, path) or is_migration(path) or alters_tests(workspace, path, old, new)
    )
    return workspace.is_protected(path) or (bool(is_guarded) and not workspace.is_allowed(path))


def _conclusion(tools: Toolkit, used: dict[FixableCheck, list[str]]) -> Conclusion:
    is_layout = all(check.tool.kind == "format" for check in used)
    faults = (f"`{check.tool.name}` objected to {listed(files, 3)}." for check, files in used.items())
    names = list(dict.fromkeys(check.tool.program for check in used))
    return Conclusion(
        category="Formatting" if is_layout else "Lint",
        subject=headline(
            f"Format with {listed(names)}" if is_layout else f"Apply the fixes of {listed(names)}"
        ),
        explanation=tools.bounded(" ".join(faults)),
        risk=f"The patch is what {listed(names)} wrote, and no model was asked.",
        short_term=[f"Run {listed(names)} before each commit, as a pre-commit hook does."],
        monitoring=["Keep the check in CI."],
    )
