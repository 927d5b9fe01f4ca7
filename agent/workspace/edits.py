"""Applying a model's reply to the workspace: one small change to one file, or nothing at all."""

import tokenize
from collections.abc import Sequence
from dataclasses import dataclass

from ..evidence.model import Suspect
from ..text import clip
from .checks import check_tests_untouched, check_text
from .copy import Workspace
from .draft import Draft
from .patches import hunks_between, unified_diff
from .paths import check_unprotected
from .reply import BLOCK_FORM, Block, EditRefusedError, Reply, parse_reply
from .textfile import TextFile, join_lines

__all__ = ["LINE_LIMIT", "Change", "EditRefusedError", "Handover", "apply_reply"]

LINE_LIMIT = 10
_PROSE_LIMIT = 2_000


@dataclass
class Handover:
    reason: str


@dataclass
class Change:
    file: str
    description: str
    patch: bytes
    """From the previous tree to this one."""
    diff: str
    """For reading: decoded, with plain newlines."""
    lines_changed: int
    new_lines: list[int]
    """The numbers of the added lines in the new file."""
    first_of_two: bool


def apply_reply(workspace: Workspace, reply: str, suspects: Sequence[Suspect] = ()) -> Change | Handover:
    """Make the change that the reply asks for. After an EditRefusedError the workspace is as it was.

    `suspects` are those that the model was shown; they settle which file or function a bare name means.
    """
    parsed = parse_reply(reply)
    if parsed.handover is not None:
        if any(isinstance(edit, Block) for edit in parsed.edits):
            raise EditRefusedError("The reply both makes a change and hands over. Do one or the other.")
        return Handover(clip(parsed.handover or parsed.description or "No reason was given.", _PROSE_LIMIT))
    draft = Draft(workspace, suspects)
    try:
        is_edit = draft.apply(parsed.edits)
    except (SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise EditRefusedError("The code does not fit into the file. Use a SEARCH/REPLACE block.") from error
    if not is_edit:
        raise EditRefusedError(
            f"The reply holds no edit. Give the whole fixed function in a code block; or {BLOCK_FORM}."
        )
    changed = draft.changed()
    if not changed:
        raise EditRefusedError(
            "You changed nothing: that is the code as it stands. Change the line that is wrong."
        )
    for path in changed:
        check_unprotected(workspace, path, is_new=workspace.content(path) is None)
    if len(changed) > 1:
        raise EditRefusedError(
            f"The reply changes {' and '.join(changed)}, but a change is to one file. Begin with "
            "`STEP 1 OF 2` and change only the first; the second comes next."
        )
    return _commit(workspace, *changed.popitem(), parsed)


def _commit(workspace: Workspace, path: str, lines: list[str], reply: Reply) -> Change:
    old = workspace.content(path)
    file = TextFile(path, old or b"")
    before, after = file.lines, join_lines(lines).encode()
    hunks = hunks_between(join_lines(before).encode(), after)
    check_text(path, before, lines, hunks)
    if not workspace.is_allowed(path):
        check_tests_untouched(path, before, lines)
    added, removed = sum(len(hunk.new) for hunk in hunks), sum(len(hunk.old) for hunk in hunks)
    if max(added, removed) > LINE_LIMIT:
        raise EditRefusedError(
            f"The change adds {added} lines and removes {removed}; the limit is {LINE_LIMIT}. Change only "
            "the faulty lines and keep the rest as it is. If no small fix exists, reply `HANDOVER: reason`."
        )
    try:
        data = file.edited(lines, hunks)
    except UnicodeEncodeError as error:
        raise EditRefusedError(
            f"The encoding of {path} cannot hold {error.object[error.start]!a}. Write it as an escape."
        ) from error
    if TextFile(path, data).encoding != file.encoding and old is not None:
        raise EditRefusedError(
            f"The edit changes the declared encoding of {path}. Leave its first lines alone."
        )
    header = f"--- {'/dev/null' if old is None else f'a/{path}'}\n+++ b/{path}\n"
    change = Change(
        file=path,
        description=clip(reply.description, _PROSE_LIMIT),
        patch=workspace.patch_for(path, old, data),
        diff=header + unified_diff(join_lines(before).encode(), after).decode(errors="replace"),
        lines_changed=max(added, removed),
        new_lines=[at + 1 for hunk in hunks for at in hunk.new],
        first_of_two=reply.first_of_two,
    )
    workspace.write(path, data)
    return change
