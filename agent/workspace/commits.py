"""Making a commit, and comparing one with the user's files, through an index of our own.

The user's index, HEAD and files stay as they are.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..domain.titles import Commit
from ..host.files import is_environment
from ..host.git import GitError, enclosing_top, git, git_folder, names, prefix_of
from .listing import list_files, outside_tool_folders
from .patches import PatchConflictError, before_and_after, paths_in, split_patch, with_same_change
from .tree import changed_since

_FALLBACK_IDENTITY = {"NAME": "debugloop", "EMAIL": "debugloop@localhost"}
_SUBMODULE = "160000"
_TRAILERS = re.compile(r"\n(?:\n[\w-]+: .*)+\Z")
COMMITS_READ = 200


def tree_with(repo: Path, base: str, patches: Sequence[bytes]) -> str:
    """The id of the tree that is `base` plus the patches. Raises PatchConflictError, naming the file."""
    top, prefix = enclosing_top(repo) or repo, prefix_of(repo)
    with _index_of(top, base) as index:
        for part in (part for patch in patches for part in split_patch(patch)):
            for path in paths_in(part, prefix):
                if (inner := enclosing_top((repo / path).parent)) != top:
                    raise GitError(
                        f"{path} belongs to the repository in {inner}: use --apply, and commit it there"
                    )
                try:
                    index.patch(prefix + path, part)
                except PatchConflictError as error:
                    raise PatchConflictError(prefix + path) from error
        return index.git("write-tree").decode().strip()


def commit_tree(repo: Path, tree: str, parents: Sequence[str], message: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    text = (message.replace("\0", "").strip() + "\n").encode(errors="replace")
    made = git(repo, "commit-tree", tree, *options, stdin=text, variables=_missing_identity(repo))
    return made.decode().strip()


def with_trailer(message: str, line: str) -> str:
    """Git takes only the last paragraph for trailers."""
    return message + ("\n" if _TRAILERS.search(message) else "\n\n") + line


def sign_off(repo: Path) -> str:
    """The line that `git commit --signoff` adds. Raises GitError if git does not know who the user is."""
    found = git(repo, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", accept=(0, 128))
    if not found:
        raise GitError("--signoff needs your name and address: set user.name and user.email with git config")
    return f"Signed-off-by: {found.decode(errors='replace').rpartition('>')[0]}>"


def recent_commits(repo: Path, tip: str) -> list[Commit]:
    """Newest first, without merges. None if the folder has no history."""
    options = "--no-merges", "--no-show-signature", "--no-renames", "--no-relative", "--name-only"
    form = f"--max-count={COMMITS_READ}", "--format=%x00%an <%ae>%n%s"
    log = git(repo, "log", *options, *form, tip, "--", accept=(0, 128)) if enclosing_top(repo) else b""
    entries = (entry.split("\n") for entry in log.decode(errors="replace").split("\0")[1:])
    return [Commit(lines[0], lines[1], list(filter(None, lines[2:]))) for lines in entries if len(lines) > 1]


def resolve(repo: Path, name: str) -> str:
    """The id of the object with this name; empty if the clone has none."""
    return git(repo, "rev-parse", "--verify", "--quiet", f"{name}^{{}}", accept=(0, 1)).decode().strip()


def merge_base(repo: Path, one: str, other: str) -> str:
    """Empty if they have none, or if the clone lacks either."""
    return git(repo, "merge-base", one, other, accept=(0, 1, 128)).decode().strip()


def is_in(repo: Path, commit: str, history: str) -> bool:
    return commit in (history, merge_base(repo, commit, history)) and bool(commit)


def parents_of(repo: Path, commit: str) -> list[str]:
    """Read from the commit itself, since at the edge of a shallow clone git says that it has none."""
    header = git(repo, "cat-file", "commit", commit).partition(b"\n\n")[0]
    return [line[7:].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]


@dataclass
class _Index:
    """A patch is of files as they are checked out, and an index holds them as they are stored."""

    top: Path
    file: str
    lost_crlf: bool = False
    """A file that was committed with CRLF has been deleted, perhaps to be renamed."""

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git(self.top, *arguments, stdin=stdin, variables={"GIT_INDEX_FILE": self.file})

    def patch(self, path: str, part: bytes) -> None:
        mode, blob = os.fsdecode(self.git("ls-files", "--stage", "--", path)).split()[:2] or ("100644", "")
        old = self.git("cat-file", "blob", blob) if blob else None
        try:
            new = before_and_after(part, "", lambda _: old)[path][1]
            new = new if blob or self.lost_crlf else self._stored(path, new)
        except PatchConflictError:
            new = self._merged(path, part, old)
        if new is None:
            self.lost_crlf |= b"\r\n" in (old or b"")
            self.git("update-index", "--force-remove", "--", path)
        else:
            blob = self.git("hash-object", "-w", "--stdin", "--no-filters", stdin=new).decode().strip()
            self.git("update-index", "--add", "--cacheinfo", mode, blob, path)

    def _merged(self, path: str, part: bytes, old: bytes | None) -> bytes | None:
        """The patch's own lines, without the uncommitted ones around them."""
        file = self.top / path
        sides = before_and_after(part, "", lambda _: file.read_bytes() if file.is_file() else None)[path]
        # `git add` leaves line endings alone in a file that was committed with CRLF.
        before, after = sides if b"\r\n" in (old or b"") else (self._stored(path, each) for each in sides)
        if before == old:
            return after
        if before is None or after is None or old is None:
            raise PatchConflictError("only one of them has the file")
        return with_same_change(before, after, old)

    def _stored(self, path: str, data: bytes | None) -> bytes | None:
        if data is None:
            return None
        blob = self.git("hash-object", "-w", "--stdin", f"--path={path}", stdin=data)
        return self.git("cat-file", "blob", blob.decode().strip())


def _missing_identity(repo: Path) -> dict[str, str]:
    """A CI machine often has no name and address for commits."""
    variables: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        if not git(repo, "var", f"GIT_{role}_IDENT", accept=(0, 128)):
            variables |= {f"GIT_{role}_{part}": value for part, value in _FALLBACK_IDENTITY.items()}
    return variables


@contextmanager
def _index_of(top: Path, commit: str) -> Iterator[_Index]:
    """One that holds the commit. The user's index may stage or hide edits."""
    with TemporaryDirectory(prefix="debugloop-index-") as folder:
        index = _Index(top, f"{folder}/index")
        index.git("read-tree", "--no-sparse-checkout", commit)
        yield index


def write_differences(top: Path, commit: str, into: Path) -> set[str]:
    """The paths at which the working tree is not the commit. Its own versions, if any, are written `into`.

    What git ignores is no difference, nor is an environment, nor what a sparse checkout leaves out.
    """
    with _index_of(top, commit) as index:
        entries = (entry.split("\t", 1) for entry in names(index.git("ls-files", "-z", "--stage")))
        committed = {path: facts.split() for facts, path in entries}
        sparse = {entry[2:] for entry in names(git(top, "ls-files", "-z", "-t")) if entry[0] == "S"}
        changed = {
            path
            for path in names(index.git("ls-files", "-z", "--modified"))
            if committed[path][0] != _SUBMODULE and (path not in sparse or os.path.lexists(top / path))
        }
        listed = os.fsencode("".join(f"{path}\0" for path in changed))
        index.git("checkout-index", "--force", f"--prefix={into}/", "-z", "--stdin", stdin=listed)
    for path, (mode, inner, _) in committed.items():
        if mode == _SUBMODULE and git_folder(top / path):
            changed |= {f"{path}/{each}" for each in write_differences(top / path, inner, into / path)}
    return changed | _uncommitted_files(top, but=committed)


def _uncommitted_files(top: Path, but: Mapping[str, object]) -> set[str]:
    listing, found = list_files(top), set()
    paths = {path.rstrip("/") for path in listing.tracked | listing.untracked} - but.keys()
    for path in outside_tool_folders(top, paths):
        file = top / path
        if git_folder(file) and not file.is_symlink():
            found |= {f"{path}/{each}" for each in _uncommitted_files(file, {})}
        elif os.path.lexists(file) and file.name != "node_modules" and not is_environment(file):
            found.add(path)
    return found


def paths_unlike(top: Path, commit: str, digests: Mapping[str, str]) -> list[str]:
    """The paths at which the files that had these digests were not the commit's."""
    with TemporaryDirectory(prefix="debugloop-commit-") as name:
        theirs = Path(name).resolve()
        paths = write_differences(top, commit, theirs)
        known = {path: digests[path] for path in paths & digests.keys()}
        gone = [path for path in paths - digests.keys() if os.path.lexists(theirs / path)]
        return sorted({*changed_since(theirs, known), *gone, *set(changed_since(top, digests)) - paths})
