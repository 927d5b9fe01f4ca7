"""How a commit's files differ from the user's, found through an index of our own."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..host.git import git, git_folder, names
from .listing import is_environment, list_files, without_machinery
from .tree import changed_since

_SUBMODULE = "160000"


@contextmanager
def index_of(top: Path, commit: str) -> Iterator[str]:
    """A value for GIT_INDEX_FILE that holds the commit. The user's index may stage or hide edits."""
    with TemporaryDirectory(prefix="debugloop-index-") as folder:
        git(top, "read-tree", "--no-sparse-checkout", commit, GIT_INDEX_FILE=f"{folder}/index")
        yield f"{folder}/index"


def write_differences(top: Path, commit: str, into: Path) -> set[str]:
    """The paths at which the working tree is not the commit. Its own versions, if any, are written `into`.

    What git ignores is no difference, nor is an environment, nor what a sparse checkout leaves out.
    """
    with index_of(top, commit) as index:

        def run(*arguments: str, stdin: bytes = b"") -> list[str]:
            return names(git(top, *arguments, stdin=stdin, accept=(0,), GIT_INDEX_FILE=index))

        entries = (entry.split("\t", 1) for entry in run("ls-files", "-z", "--stage"))
        committed = {path: facts.split() for facts, path in entries}
        sparse = {entry[2:] for entry in names(git(top, "ls-files", "-z", "-t")) if entry[0] == "S"}
        changed = {
            path
            for path in run("ls-files", "-z", "--modified")
            if committed[path][0] != _SUBMODULE and (path not in sparse or os.path.lexists(top / path))
        }
        listed = os.fsencode("".join(f"{path}\0" for path in changed))
        run("checkout-index", "--force", f"--prefix={into}/", "-z", "--stdin", stdin=listed)
    for path, (mode, inner, _) in committed.items():
        if mode == _SUBMODULE and git_folder(top / path):
            changed |= {f"{path}/{each}" for each in write_differences(top / path, inner, into / path)}
    return changed | _work_in(top, but=committed)


def _work_in(top: Path, but: Mapping[str, object]) -> set[str]:
    listing, found = list_files(top), set()
    paths = {path.rstrip("/") for path in listing.tracked | listing.untracked} - but.keys()
    for path in without_machinery(top, paths):
        file = top / path
        if git_folder(file) and not file.is_symlink():
            found |= {f"{path}/{each}" for each in _work_in(file, {})}
        elif os.path.lexists(file) and file.name != "node_modules" and not is_environment(file):
            found.add(path)
    return found


def work_beyond(top: Path, commit: str, digests: Mapping[str, str]) -> list[str]:
    """The paths at which the files that had these digests were not the commit's."""
    with TemporaryDirectory(prefix="debugloop-commit-") as name:
        theirs = Path(name).resolve()
        paths = write_differences(top, commit, theirs)
        known = {path: digests[path] for path in paths & digests.keys()}
        gone = [path for path in paths - digests.keys() if os.path.lexists(theirs / path)]
        return sorted({*changed_since(theirs, known), *gone, *set(changed_since(top, digests)) - paths})
