"""Keeping a change in the project's own form: formatted by its formatters, and with no new finding."""

from dataclasses import replace

from ..domain.change import ChangeSet, FileChange
from ..domain.text import headline, listed
from ..edits.change import file_change, moved, written_change
from ..edits.generated import is_generated
from ..frameworks.linters.diagnostics import Diagnostic
from ..frameworks.linters.stylist import Files
from ..host.refusal import EditQuestionedError, EditRefusedError, Place
from ..session.run import Draft, StyleCheck, Tree
from ..session.session import Session
from ..workspace.textfile import TextFile
from .journal import Journal
from .policy import REFUSALS_PER_ITERATION
from .toolkit import Toolkit

FINDING, FINDING_IN_TEST = "adds_finding", "test_adds_finding"
QUESTIONS_PER_ITERATION = 2
FINDINGS_SHOWN = 10


def fitted(session: Session, tools: Toolkit, change: ChangeSet) -> ChangeSet:
    """The model's change to the kept tree, formatted. Raises EditQuestionedError if it adds a finding."""
    run = session.loop
    if not (before := _before(tools, change, run.trees.kept.patch)):
        return change
    written, change = change, _formatted(tools, change, before, run.trees.kept.patch)
    if change.patch != written.patch:
        run.style.formatted.append(tools.folder.put_patch(change.patch))
    _question(tools, run.progress.draft, _handwritten(tools, before))
    return change


def fitted_test(session: Session, tools: Toolkit, change: ChangeSet) -> ChangeSet:
    """A written test, formatted. The first that adds a finding is refused, which costs no try."""
    reproduction = session.loop.reproduction
    if not (before := _before(tools, change, "")):
        return change
    change = _formatted(tools, change, before, "")
    if all(each.rule != FINDING_IN_TEST for each in reproduction.refusals) and (
        added := _added(tools, before)
    ):
        reproduction.tries_left += 1
        raise EditRefusedError(
            FINDING_IN_TEST, findings="\n".join(f"{tool}: {text}" for tool, _, text in added)
        )
    return change


def fall_back(draft: Draft, refused: str) -> None:
    """In place of the refusal that would spend the iteration, take an edit that had only a finding."""
    held = next((each.reply for each in reversed(draft.refusals) if each.rule == FINDING), "")
    if held and held != refused and draft.times_refused >= REFUSALS_PER_ITERATION:
        draft.ahead, draft.refusals = held, draft.refusals[:-1]


def models_part(session: Session, tools: Toolkit) -> str:
    """The kept patch for reading, without the tools' own fixes."""
    tree, fixes = session.loop.trees.kept, session.loop.style.autofix_patch
    if fixes not in tree.changes:
        return tools.patch_text(tree)
    return "".join(tools.patch_text(Tree(patch=each)) for each in tree.changes if each != fixes)


def report(session: Session, tools: Toolkit, tree: Tree) -> None:
    """Record what the tools say of the copy, which is at `tree`, and warn of what they object to."""
    stylist, journal, mask = tools.stylist, Journal(session), tools.masker.mask
    style, workspace = session.loop.style, tools.workspace
    replaced = workspace.replaced()
    # What is a tool's own work alone has been judged by the test command.
    written = (
        at for at in replaced if workspace.accepted.get(at) != TextFile(workspace.content(at) or b"").lines
    )
    before = _handwritten(tools, {path: replaced[path] for path in written})
    if style.autofix_patch not in tree.changes:
        style.autofix = []
    elif len(tree.changes) > 1:
        journal.warn("autofixed", listed([f"`{each}`" for each in style.autofix]))
    style.checks = checks = [
        StyleCheck(
            tool=mask(review.tool.name),
            kind=review.tool.kind,
            files=review.files,
            findings=[headline(str(each), 300) for each in review.added[:FINDINGS_SHOWN]],
        )
        for review in (*stylist.formatted(before)[1], *stylist.linted(before))
    ]
    for check in checks:
        if check.findings:
            journal.warn("adds_finding", f"`{check.tool}` reports: {listed(check.findings, 3)}")
    for reason in stylist.skipped:
        journal.warn("tool_skipped", mask(reason))


def _before(tools: Toolkit, change: ChangeSet, previous: str) -> Files:
    """The files that some tool has a say in, as they are on the tree `previous`. The copy gets the change."""
    workspace = tools.workspace
    if not (paths := [file.path for file in change.files if tools.stylist.concerns(file.path)]):
        return {}
    tools.check_out(previous)
    before = {path: workspace.content(path) for path in paths}
    workspace.apply(change)
    return before


def _handwritten(tools: Toolkit, before: Files) -> Files:
    workspace = tools.workspace
    return {
        path: old
        for path, old in before.items()
        if tools.stylist.concerns(path) and not is_generated(workspace, path, workspace.content(path))
    }


def _formatted(tools: Toolkit, change: ChangeSet, before: Files, previous: str) -> ChangeSet:
    """The lines that a formatter adds do not count against the size."""
    if not (made := tools.stylist.formatted(before)[0]):
        return change
    workspace = tools.workspace
    tools.check_out(previous)

    def anew(file: FileChange, following: FileChange) -> FileChange:
        lines = TextFile(made[file.path]).lines
        is_renamed = following.data is None and not following.diff
        if file.is_generated:
            return written_change(workspace, file.path, made[file.path], is_generated=True)
        try:
            if is_renamed:
                return moved(workspace, following.path, file.path, lines)[0]
            return file_change(workspace, file.path, lines)
        except EditRefusedError:  # It is no fault of the model's.
            return file

    pairs = zip(change.files, [*change.files[1:], change.files[-1]], strict=True)
    files = [anew(file, following) if file.path in made else file for file, following in pairs]
    if not (files := [file for file in files if file.data != workspace.content(file.path)]):
        raise EditRefusedError("formatted_away")
    result = replace(change, files=files)
    workspace.apply(result)
    return replace(result, formatters_lines=max(0, result.lines_changed - change.lines_changed))


def _added(tools: Toolkit, before: Files) -> list[tuple[str, Diagnostic, str]]:
    """The new findings, each with its tool and its text."""
    return [
        (review.tool.name, each, headline(each.text, 200))
        for review in tools.stylist.linted(before)
        for each in review.added[:FINDINGS_SHOWN]
    ]


def _question(tools: Toolkit, draft: Draft, before: Files) -> None:
    """A finding may be right, or a step on the way. So the model is asked, and of each only once."""
    if sum(each.rule == FINDING for each in draft.refusals) >= QUESTIONS_PER_ITERATION:
        return
    added = _added(tools, before)
    if any(text not in draft.findings for *_, text in added):
        draft.findings += [text for *_, text in added]
        raise EditQuestionedError(
            [
                EditRefusedError(FINDING, Place(at.file, at.line), tool=tool, finding=text)
                for tool, at, text in added
            ]
        )
