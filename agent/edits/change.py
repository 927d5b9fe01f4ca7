"""From a model's reply to a change of the workspace, or to a refusal that leaves no trace."""

import re
import tokenize
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..domain.change import ChangeSet, FileChange, Heading, Hunk, is_elision
from ..domain.conflicts import conflicted_lines
from ..domain.lines import join_lines
from ..domain.suspects import Suspect
from ..domain.text import clip, first_lines, headline, listed
from ..host.masking import MASK
from ..host.phrases import say
from ..host.refusal import EditRefusedError, Place
from ..languages.registry import language_of
from ..workspace.copy import Workspace, Written
from ..workspace.patches import unified_diff
from ..workspace.textfile import TextFile
from .failing import Failing
from .output import Execute, is_tools_work, output_of
from .patch import Patch, hunks_of
from .paths import editable_content, named_file
from .pending import PendingFiles
from .policy import Answered, EditPolicy
from .reply import Block, ParsedReply, parse_reply
from .syntax import Toolchain, check_syntax

LINE_LIMIT = 10
PROSE_LIMIT = 2_000
GENERATED_DIFF_LIMIT = 2_000
_MARKER = re.compile(r"<{7}(?!<)|>{7}(?!>)")


@dataclass
class NoChange:
    reason: str

    @classmethod
    def asked_by(cls, reply: ParsedReply) -> "NoChange":
        return cls(clip(reply.handover or reply.description or say("no_reason"), PROSE_LIMIT))


def apply_reply(
    workspace: Workspace,
    reply: str,
    suspects: Sequence[Suspect] = (),
    plan_lines: int = 0,
    failing: Failing | None = None,
    answered: Answered | None = None,
    execute: Execute | None = None,
    toolchain: Toolchain | None = None,
) -> ChangeSet | NoChange:
    """Make the change that the reply asks for. After an EditRefusedError the workspace is as it was.

    `suspects` are those that the model was shown; they settle which file or function a bare name means.
    `plan_lines` is the size that a planned change may have, if one may be made now.
    Without `answered` there is nobody to ask, and an edit that is merely doubtful is taken.
    Without `execute`, a reply may hold no command. Without `toolchain`, only our parsers check the syntax.
    """
    parsed = parse_reply(reply, workspace.is_visible)
    if parsed.handover is not None:
        if parsed.commands or any(isinstance(edit, Block) for edit in parsed.edits):
            raise EditRefusedError("change_and_handover")
        return NoChange.asked_by(parsed)
    moves = _moves(workspace, parsed, suspects)
    pending = PendingFiles(workspace, suspects)
    try:
        is_edit = pending.apply(parsed.edits)
    except (SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise EditRefusedError("code_does_not_fit") from error
    if not (is_edit or moves or parsed.commands):
        raise EditRefusedError("no_edit")
    changed, policy = pending.changed(), EditPolicy(workspace, can_run=bool(execute))
    patch = Patch(failing or Failing(workspace), changed, moves)
    policy.check_files(patch)
    files = [file_change(workspace, path, lines) for path, lines in changed.items() if path not in moves]
    for path, destination in moves.items():
        files += moved(workspace, path, destination, changed.get(path))
    if parsed.commands:
        if not execute:
            raise EditRefusedError("no_commands")
        files, patch = _with_output(patch, files, output_of(workspace, parsed.commands, files, execute))
        policy.check_files(patch)
    if not files:
        raise EditRefusedError("run_changed_nothing" if parsed.commands else "nothing_changed")
    doubts = check_syntax(patch.steps, toolchain)
    policy.check_code(patch)
    plan = None if parsed.plan is None or not plan_lines else clip(parsed.plan, PROSE_LIMIT)
    change = ChangeSet(
        files, clip(parsed.description, PROSE_LIMIT), plan, parsed.commands if patch.output else ()
    )
    _check_size(change, plan_lines)
    if answered:
        policy.question(patch, answered, doubts)
    workspace.apply(change)
    return change


def _with_output(patch: Patch, edits: list[FileChange], output: Written) -> tuple[list[FileChange], Patch]:
    """The edits and what the commands then wrote, as one."""
    workspace, files = patch.workspace, [file for file in edits if file.path not in output]
    for path, data in sorted(output.items()):
        old, is_generated = workspace.content(path), is_tools_work(workspace, path, data)
        if old and data and not is_generated and _loses_crlf(old, data):
            data = data.replace(b"\n", b"\r\n")
        if data != old:
            files.append(written_change(workspace, path, data, is_generated))
    changed = {file.path: TextFile(file.data).lines for file in files if file.data is not None}
    deleted = dict.fromkeys(file.path for file in files if file.data is None)
    return sorted(files, key=lambda file: file.is_generated), Patch(patch.failing, changed, deleted, output)


def _loses_crlf(old: bytes, new: bytes) -> bool:
    """A script that edits a file as text changes every line's end in passing. Doing only that is meant."""
    unix = old.replace(b"\r\n", b"\n")
    return old.count(b"\r\n") == old.count(b"\n") > 0 and b"\r" not in new and new != unix


def _check_size(change: ChangeSet, plan_lines: int) -> None:
    if change.plan is not None:
        if change.lines_changed > plan_lines:
            raise EditRefusedError("plan_too_large", lines=change.lines_changed, line_limit=plan_lines)
        return
    first, files = change.files[0], change.handwritten
    if len(files) > 1 or any(file.data is None for file in files):
        advice = say("how_to_plan", line_limit=plan_lines) if plan_lines else say("how_to_keep_to_one")
        raise EditRefusedError("several_files", changed=listed([file.path for file in files]), advice=advice)
    if change.lines_changed > LINE_LIMIT:
        advice = say("how_to_plan", line_limit=plan_lines) if plan_lines else say("how_to_shrink")
        sizes = {"added": len(first.added), "removed": first.removed, "line_limit": LINE_LIMIT}
        raise EditRefusedError("too_large", **sizes, advice=advice)


def _moves(workspace: Workspace, reply: ParsedReply, suspects: Sequence[Suspect]) -> dict[str, str | None]:
    """By their real paths. Edits that name a file by its new name are pointed at the old one."""

    def real(written: str, creating: bool) -> str:
        found = named_file(workspace, [Heading(written, certain=True)], suspects, creating=creating)
        if not found:
            raise EditRefusedError("no_such_file", path=headline(written), hint="")
        return found.path

    moves: dict[str, str | None] = {}
    for written, renamed in reply.moves.items():
        source, destination = real(written, creating=False), renamed and real(renamed, creating=True)
        editable_content(workspace, source)
        if destination and (
            editable_content(workspace, destination) is not None or destination in moves.values()
        ):
            raise EditRefusedError("name_taken", path=destination)
        moves[source] = destination
        for edit in reply.edits:
            edit.headings[:] = [
                at._replace(path=source) if at.path in (renamed, destination) else at for at in edit.headings
            ]
    return moves


def moved(
    workspace: Workspace, path: str, destination: str | None, lines: list[str] | None
) -> list[FileChange]:
    """A renamed file counts with its edited lines alone; a deleted one with all of them."""
    gone, before = written_change(workspace, path, None), TextFile(workspace.content(path) or b"").lines
    if destination is None:
        return [gone]
    edited = file_change(workspace, path, lines or before)
    diff = f"diff --git a/{path} b/{destination}\nrename from {path}\nrename to {destination}\n"
    diff += _diff(path, destination, before, lines) if lines else ""
    created = workspace.patch_for(destination, None, edited.data)
    return [replace(edited, path=destination, patch=created, diff=diff), replace(gone, diff="", removed=0)]


def file_change(workspace: Workspace, path: str, lines: list[str]) -> FileChange:
    """What gives the file these lines, in its own encoding. Refuses text that no file should get."""
    old = workspace.content(path)
    file = TextFile(old or b"")
    hunks = hunks_of(file.lines, lines)
    _check_text(path, file.lines, lines, hunks)
    try:
        data = file.edited(lines, hunks)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        line = next(at + 1 for hunk in hunks for at in hunk.new if character in lines[at])
        raise EditRefusedError("unencodable", Place(path, line), character=ascii(character)) from error
    if TextFile(data).encoding != file.encoding and old is not None:
        raise EditRefusedError("changes_encoding", Place(path, hunks[0].new.start + 1))
    return _change(workspace, path, data, lines, hunks)


def written_change(
    workspace: Workspace, path: str, data: bytes | None, is_generated: bool = False
) -> FileChange:
    """What gives the file these bytes, which a tool wrote; None deletes it."""
    before, lines = TextFile(workspace.content(path) or b"").lines, TextFile(data or b"").lines
    change = _change(workspace, path, data, lines, hunks_of(before, lines))
    if is_generated:
        return replace(change, diff=first_lines(change.diff, GENERATED_DIFF_LIMIT) + "\n", is_generated=True)
    return change


def _change(
    workspace: Workspace, path: str, data: bytes | None, lines: list[str], hunks: Sequence[Hunk]
) -> FileChange:
    before = TextFile((old := workspace.content(path)) or b"").lines
    # Resolving a merge conflict removes markers and a whole side, however small the decision.
    unmerged = conflicted_lines(before)
    return FileChange(
        path=path,
        data=data,
        patch=workspace.patch_for(path, old, data),
        diff=_diff(None if old is None else path, None if data is None else path, before, lines),
        added=[at + 1 for hunk in hunks for at in hunk.new],
        removed=sum(at not in unmerged for hunk in hunks for at in hunk.old),
    )


def _diff(old: str | None, new: str | None, before: list[str], after: list[str]) -> str:
    header = f"--- {f'a/{old}' if old else '/dev/null'}\n+++ {f'b/{new}' if new else '/dev/null'}\n"
    hunks = unified_diff(join_lines(before).encode(), join_lines(after).encode())
    return header + hunks.decode(errors="replace")


def _check_text(path: str, old: Sequence[str], new: Sequence[str], hunks: Sequence[Hunk]) -> None:
    """Refuse a mask, a stray marker, and code left out behind a comment."""
    language = language_of(path)
    known = {line.strip() for line in old}
    for hunk in hunks:
        for at in hunk.new:
            line, place = new[at], Place(path, at + 1)
            is_fresh = line.strip() not in known
            if MASK in line and is_fresh:
                raise EditRefusedError("writes_mask", place, mask=MASK)
            if _MARKER.match(line) and is_fresh:
                raise EditRefusedError("writes_marker", place, line=clip(line, 40))
            is_gap = line.strip() in ("...", "…") and bool(hunk.old) and not language.allows_ellipsis
            if is_gap or (is_fresh and is_elision(line)):
                raise EditRefusedError("elides_code", place, line=clip(line.strip(), 80))
