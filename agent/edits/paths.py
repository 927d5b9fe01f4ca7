"""From the name that a model wrote to a file that it may change."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path

from ..domain.change import Heading
from ..domain.suspects import Suspect
from ..domain.text import headline, printable
from ..host.phrases import say
from ..host.refusal import EditRefusedError
from ..languages.registry import language_of
from ..workspace.copy import FILE_LIMIT, Workspace
from ..workspace.listing import CACHES
from ..workspace.patches import PatchConflictError, is_inside

_NAME_LIMIT = 255


def named_file(
    workspace: Workspace, headings: Sequence[Heading], suspects: Sequence[Suspect], *, creating: bool = False
) -> Heading | None:
    """The nearest heading that names a file, with its real path; None if none does."""
    for heading in headings:
        path = _real_path(workspace, heading.path)
        if path is None and heading.certain:
            raise EditRefusedError("path_outside", path=headline(heading.path))
        if path is None:
            continue
        is_new = creating and (heading.certain or (heading is headings[0] and _could_be_file(path)))
        if workspace.is_visible(path) or is_new:
            return heading._replace(path=path)
        if heading.certain and os.path.lexists(workspace.original / path):
            raise EditRefusedError("path_hidden", path=path)
        if found := _by_ending(workspace, path, suspects):
            return heading._replace(path=found)
        # A word such as `Cart.total` looks like a file name too.
        if heading.certain and ("/" in path or language_of(path).labels):
            known = [suspect.file for suspect in suspects] + workspace.files()[:2000]
            near = difflib.get_close_matches(path, known, n=1)
            hint = say("path_hint", near=near[0]) if near else ""
            raise EditRefusedError("no_such_file", path=path, hint=hint)
    return None


def editable_content(workspace: Workspace, path: str) -> bytes | None:
    """The file's bytes, or None if it is yet to be created. Refuses what is not text that may be shown."""
    try:
        if not workspace.may_show(path) or not CACHES.isdisjoint(path.split("/")):
            raise EditRefusedError("path_hidden", path=path)
        data = workspace.content(path)
    except PatchConflictError as error:
        raise EditRefusedError("path_blocked", error=error) from error
    if data and (len(data) > FILE_LIMIT or b"\0" in data):
        raise EditRefusedError("not_text", path=path)
    return data


def _real_path(workspace: Workspace, written: str) -> str | None:
    """Relative to the root and with links followed; None if that leads out of the project."""
    for root in (workspace.root, workspace.original):
        written = written.removeprefix(f"{root}/")
    too_long = any(len(part.encode()) > _NAME_LIMIT for part in written.split("/"))
    if too_long or not is_inside(written) or printable(written) != written or "\t" in written:
        return None
    real = Path(os.path.realpath(workspace.root / written))
    path = real.relative_to(workspace.root).as_posix() if real.is_relative_to(workspace.root) else ""
    return path if is_inside(path) else None


def _could_be_file(path: str) -> bool:
    """For names that prose could be taken for: those with spaces, or with no extension."""
    return path.isidentifier() or ("/" in path and bool(language_of(path).labels) and ": " not in path)


def _by_ending(workspace: Workspace, path: str, suspects: Sequence[Suspect]) -> str | None:
    """Models drop leading folders, or add those of a diff or of the prompt's example."""
    if "." not in path:
        return None
    bare = path.removeprefix("a/").removeprefix("b/").removeprefix("path/to/")
    if workspace.is_visible(bare):
        return bare
    found = [file for file in workspace.files() if file.endswith(f"/{bare}")]
    found = [file for file in found if any(at.file == file for at in suspects)] or found
    if len(found) > 1:
        raise EditRefusedError("path_ambiguous", path=path, found=", ".join(found[:5]))
    return found[0] if found else None
