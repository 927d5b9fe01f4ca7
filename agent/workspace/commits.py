"""Committing a change through a private index, so that the user's index, HEAD and files stay as they are."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from ..domain import file_names
from ..host.git import GitError, enclosing_top, git, git_folder, names, prefix_of
from .listing import top_of, without_machinery

UNCOMMITTED_MESSAGE = """Uncommitted work

The working tree as it stood before the next commit. The tests were run on the two together.
"""
_FALLBACK_IDENTITY = {"NAME": "debugloop", "EMAIL": "debugloop@localhost"}


def commit_change(
    repo: Path, index: Path, files: Mapping[str, tuple[bytes | None, bytes | None]], message: str
) -> str:
    """The id of a commit that takes each file from its first version to its second, and does no more.

    Its parent is HEAD or, if the working tree differs from HEAD, a commit of the working tree, in which
    files that hold secrets are as the index has them.
    """
    top, prefix = enclosing_top(repo) or repo, prefix_of(repo)
    variables = {"GIT_INDEX_FILE": str(index), **missing_identity(top)}

    def run(*arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(git(top, *arguments, stdin=stdin, accept=(0,), **variables)).strip()

    def is_committed_with_crlf(path: str) -> bool:
        entry = run("ls-files", "--stage", "--", prefix + path).split()[1:2]
        with_crlf = [data for data in files[path] if data and b"\r\n" in data]
        return any([run("hash-object", "--stdin", "--no-filters", stdin=data)] == entry for data in with_crlf)

    def tree_with(version: int) -> str:
        for path, versions in files.items():
            if (data := versions[version]) is None:
                run("update-index", "--force-remove", "--", prefix + path)
                continue
            mode = run("ls-files", "--stage", "--", prefix + path)[:6] or "100644"
            conversion = "--no-filters" if path in verbatim else f"--path={prefix}{path}"
            blob = run("hash-object", "-w", "--stdin", conversion, stdin=data)
            run("update-index", "--add", "--cacheinfo", mode, blob, prefix + path)
        return run("write-tree")

    for path in files:
        if (inner := enclosing_top((repo / path).parent)) != top:
            raise GitError(f"{path} belongs to the repository in {inner}: use --apply, and commit it there")
    if (own := (git_folder(top) or top) / "index").exists():
        shutil.copy2(own, index)
    work = names(git(top, "ls-files", "-z", "--modified")) + _untracked(top, top_of(repo))
    listed = "".join(f"{path}\0" for path in work if not file_names.is_secret_file(path))
    run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=os.fsencode(listed))

    # `git add` leaves such a file's line endings alone under autocrlf; `hash-object` does not know to.
    verbatim = set(filter(is_committed_with_crlf, files))
    if any(files[path][1] is None for path in verbatim):  # It may have been renamed.
        verbatim |= {path for path, (old, _) in files.items() if old is None}

    head = git(top, "rev-parse", "--verify", "--quiet", "HEAD", accept=(0, 1)).decode().strip()
    before = tree_with(0)
    if not head or before != run("rev-parse", f"{head}^{{tree}}"):
        head = run("commit-tree", before, *["-p", head] * bool(head), stdin=UNCOMMITTED_MESSAGE.encode())
    text = message.replace("\0", "").strip() + "\n"
    return run("commit-tree", tree_with(1), "-p", head, stdin=text.encode(errors="replace"))


def _untracked(top: Path, copied: Path) -> list[str]:
    listed = names(git(copied, "ls-files", "-z", "--others", "--exclude-standard"))
    return [str((copied / path).relative_to(top)) for path in without_machinery(copied, listed)]


def missing_identity(top: Path) -> dict[str, str]:
    """A CI machine often has no name and address for commits."""
    variables: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        if not git(top, "var", f"GIT_{role}_IDENT", accept=(0, 128)):
            variables |= {f"GIT_{role}_{part}": value for part, value in _FALLBACK_IDENTITY.items()}
    return variables
