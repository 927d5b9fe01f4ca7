"""A project as it was at one commit, in a repository of its own that knows of nothing later."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..domain.file_names import is_test_file
from ..errors import UsageError
from ..host.git import commit_named, enclosing_top, git, names
from ..host.relocation import Relocation
from ..host.settings import Settings
from ..python_env.interpreter import GENERATED, find_interpreter
from ..python_env.virtualenv import clone_virtualenv, copied_installs, make_thin_virtualenv
from ..workspace.listing import ignored_entries

# Ignored files that tests commonly need: generated modules, built extensions, installed metadata.
# Other ignored folders stay behind, since build output holds today's code, and with it the fix.
_NEEDED = (*GENERATED, ".env", "node_modules/")
_IDENTITY = ("-c", "user.name=debugloop", "-c", "user.email=debugloop@localhost")


@dataclass(frozen=True)
class Checkout:
    root: Path
    relocate: Relocation

    def adapt(self, settings: Settings) -> Settings:
        """The settings, naming the checkout and its environment wherever they named the originals."""
        return settings.changed(
            test_cmd=self.relocate(settings.test_cmd), python=self.relocate(settings.python)
        )


def commit_id(repo: Path, rev: str) -> str:
    if not (found := commit_named(repo, rev)):
        raise UsageError(f"{repo} has no commit {rev!r}; in a shallow clone, fetch the history")
    return found


def check_out(repo: Path, rev: str, tests_from: str, folder: Path, settings: Settings | None) -> Checkout:
    """Fill `folder` with the files of `rev`, but the tests of `tests_from` if given. `repo` is only read.

    With `settings`, it also gets the project's environment as it is today, aimed at the checkout.
    """
    top = enclosing_top(repo) or repo
    copy = folder / (top.name or "root")
    root = copy / repo.relative_to(top)
    _write_commit(top, rev, tests_from, copy)
    if not root.is_dir():
        raise UsageError(f"{repo} did not exist at {rev}")
    moves = {top: copy}
    if settings:
        _copy_needed_files(top, copy)
        moves |= _lend_environment(repo, top, root, copy, settings)
    return Checkout(root, Relocation(moves))


def _write_commit(top: Path, rev: str, tests_from: str, copy: Path) -> None:
    objects = git(top, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    hashing = git(top, "rev-parse", "--show-object-format").decode().strip()
    copy.mkdir(parents=True)
    git(copy, "init", "--quiet", "--template=", f"--object-format={hashing}")
    # The user's objects are borrowed only while the files are written.
    alternates = copy / ".git/objects/info/alternates"
    alternates.write_bytes(objects)
    git(copy, "read-tree", rev)
    if tests_from:
        changed = names(git(copy, "diff-tree", "-r", "-z", "--name-only", rev, tests_from))
        if tests := os.fsencode("\0".join(filter(is_test_file, changed))):
            from_stdin = "--pathspec-from-file=-", "--pathspec-file-nul"
            git(copy, "restore", "--staged", f"--source={tests_from}", *from_stdin, stdin=tests)
    git(copy, "checkout-index", "--all")
    alternates.unlink()
    (copy / ".git/index").unlink()
    git(copy, "add", "--all", "--force")
    git(copy, *_IDENTITY, "commit", "--quiet", "--allow-empty", "--no-gpg-sign", "--message=Start")


def _copy_needed_files(top: Path, copy: Path) -> None:
    for name in ignored_entries(top):
        source, target = top / name, copy / name
        has_room = target.parent.is_dir() and not os.path.lexists(target)
        if name.endswith(_NEEDED) and source.exists() and has_room:
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)
            _ignore(target, copy)


def _lend_environment(repo: Path, top: Path, root: Path, copy: Path, settings: Settings) -> dict[Path, Path]:
    """Without this, an editable install would import today's code, in which the bug is fixed."""
    if not (python := find_interpreter(repo, settings)):
        return {}
    inside = python.prefix.is_relative_to(top) and python.prefix != top
    clone = copy / python.prefix.relative_to(top) if inside else root / ".venv"
    moves = {python.prefix: clone} if python.is_virtualenv else {python.executable: clone / "bin/python"}
    relocate = Relocation({top: copy} | moves)
    if python.is_virtualenv:
        clone_virtualenv(python.prefix, clone, relocate)
    else:
        installs = [info for site in python.site_folders for info in copied_installs(site, repo, relocate)]
        make_thin_virtualenv(python, clone, relocate, installs)
    _ignore(clone, copy)
    return moves


def _ignore(path: Path, copy: Path) -> None:
    """The commit's own .gitignore may be older than the file."""
    (copy / ".git/info").mkdir(exist_ok=True)
    with (copy / ".git/info/exclude").open("ab") as file:
        file.write(b"/" + os.fsencode(path.relative_to(copy)) + b"\n")
