"""Making and applying patches. git does both, on loose files, where no setting can alter a byte."""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ..domain.change import Hunk
from ..errors import DebugloopError
from ..host.git import GitError, names, plain_git

_NEEDS_QUOTING = re.compile(rb'["\\\x00-\x1f\x7f]')


class PatchConflictError(DebugloopError):
    """A patch does not fit the files that it is applied to."""


def hunks_between(old: bytes, new: bytes) -> list[Hunk]:
    """The lines that differ, with no context."""
    return _hunks_in(unified_diff(old, new, context=0))


def file_patch(path: str, old: bytes | None, new: bytes | None) -> bytes:
    """A patch for `git apply`; `old` is None for a new file, and `new` for one that is deleted.

    The context is widened until each hunk fits in one place only. Otherwise git would move a hunk
    whose lines the user has since edited to a look-alike elsewhere in the file.
    """
    if old == new:
        return b""
    before, after = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    header = b"diff --git %s %s\n" % (before, after)
    if old is None:
        header, before, old = header + b"new file mode 100644\n", b"/dev/null", b""
    if new is None:
        header, after, new = header + b"deleted file mode 100644\n", b"/dev/null", b""
    if old == new:
        return header
    lines, context = old.split(b"\n"), 3
    while True:
        body = unified_diff(old, new, context)
        places = (b"\n".join(lines[hunk.old.start : hunk.old.stop]) for hunk in _hunks_in(body))
        if context > len(lines) or all(old.find(place) == old.rfind(place) for place in places):
            break
        context *= 2
    before, after = (name + b"\t" * (b" " in name) for name in (before, after))
    return header + b"--- %s\n+++ %s\n" % (before, after) + body


def patched(
    patch: bytes, prefix: str, content: Callable[[str], bytes | None], *, reverse: bool = False
) -> dict[str, bytes | None]:
    """What each file in the patch becomes, given its `content` now; None means no file.

    Paths are relative to `prefix`. Raises PatchConflictError.
    """
    if not patch:
        return {}
    with _folder() as folder:
        files = {path: folder / f"{prefix}{path}" for path in paths_in(patch, prefix)}
        for path, file in files.items():
            if (data := content(path)) is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        _apply(folder, patch, *["--reverse"] * reverse)
        if any(file.is_symlink() for file in files.values()):
            raise PatchConflictError("the patch makes a symbolic link")
        return {path: file.read_bytes() if file.exists() else None for path, file in files.items()}


def before_and_after(
    part: bytes, prefix: str, content: Callable[[str], bytes | None]
) -> dict[str, tuple[bytes | None, bytes | None]]:
    """Like `patched`, but each file both without the change and with it, whichever of the two it is now."""
    try:
        return {path: (content(path), new) for path, new in patched(part, prefix, content).items()}
    except PatchConflictError as conflict:
        try:
            undone = patched(part, prefix, content, reverse=True)
        except PatchConflictError:
            raise conflict from None
        return {path: (old, content(path)) for path, old in undone.items()}


def with_same_change(before: bytes, after: bytes, onto: bytes) -> bytes:
    """`onto`, with the change from `before` to `after`. Raises PatchConflictError if it lacks those lines.

    Unlike git's merge, this takes a change that only borders on lines in which `onto` differs.
    """
    lines, new = io.BytesIO(onto).readlines(), io.BytesIO(after).readlines()
    others = hunks_between(before, onto)
    for old, added in reversed(hunks_between(before, after)):
        if any(old.start < other.stop and other.start < old.stop for other, _ in others):
            raise PatchConflictError("both change the same lines")
        start = old.start + sum(len(now) - len(other) for other, now in others if other.stop <= old.start)
        lines[start : start + len(old)] = new[added.start : added.stop]
    return b"".join(lines)


def _hunks_in(diff: bytes) -> list[Hunk]:
    """By their headers, so with whatever context they have."""

    def span(first: bytes, count: bytes) -> range:
        start = int(first) - (count != b"0")
        return range(start, start + int(count or 1))

    headers = re.findall(rb"(?m)^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", diff)
    return [Hunk(span(*each[:2]), span(*each[2:])) for each in headers]


def split_patch(patch: bytes) -> list[bytes]:
    """One patch for each file."""
    return [part for part in re.split(rb"(?m)^(?=diff --git )", patch) if part]


def paths_in(patch: bytes, prefix: str = "") -> list[str]:
    """The files that a patch changes, relative to `prefix`. Raises PatchConflictError if one lies outside."""
    paths = [entry.split("\t", 2)[2] for entry in names(_apply(Path("/"), patch, "--numstat", "-z"))]
    for path in paths:
        if not path.startswith(prefix) or not is_inside(path):
            raise PatchConflictError(f"the patch changes {path}, which is outside the project")
    return list(dict.fromkeys(path.removeprefix(prefix) for path in paths))


def is_inside(path: str) -> bool:
    """Whether the path, as written, stays below its folder and out of .git."""
    parts = PurePosixPath(path.lower()).parts
    return bool(parts) and not path.startswith("/") and {"..", ".git"}.isdisjoint(parts)


def _apply(folder: Path, patch: bytes, *options: str) -> bytes:
    try:
        return plain_git(folder, "apply", "--whitespace=nowarn", *options, stdin=patch)
    except GitError as error:
        raise PatchConflictError(str(error).replace("error: ", "")) from error


def unified_diff(old: bytes, new: bytes, context: int = 3) -> bytes:
    """The hunks alone, with no file names."""
    with _folder() as folder:
        (folder / "old").write_bytes(old)
        (folder / "new").write_bytes(new)
        options = ("--no-index", "--text", "--minimal", f"--unified={context}")
        output = plain_git(folder, "diff", *options, "old", "new", accept=(0, 1))
    return b"".join(output.partition(b"\n@@ ")[1:])[1:]


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = _NEEDS_QUOTING.sub(lambda found: b"\\%03o" % found[0][0], name)
    return name if escaped == name else b'"%s"' % escaped


@contextmanager
def _folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="debugloop-patch-") as name:
        yield Path(name)
