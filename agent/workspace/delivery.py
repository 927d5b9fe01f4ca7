"""Handing a patch to the user: into their files, onto a new branch, or as a pull request."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..domain.errors import DebugloopError, UsageError
from ..domain.markdown import inline
from ..domain.text import headline, listed
from ..host.files import state_folder, write_atomically
from ..host.git import GitError, enclosing_top, git, prefix_of
from ..host.masking import Masker
from ..host.temp import remove_tree
from .commits import commit_change
from .forge import Forge, ForgeError
from .patches import PatchConflictError, patched, split_patch
from .proposal import Proposal

_STAGING = "staging"
_SWAP = Path(__file__).with_name("swap.py")


class DeliveryError(DebugloopError):
    """The patch was not delivered, and nothing was changed."""


class _Versions(NamedTuple):
    """A file now, without the patch and with it. None means no file."""

    now: bytes | None
    before: bytes | None
    after: bytes | None


class Destination(NamedTuple):
    """Where a patch is to go."""

    apply: bool = False
    branch: str = ""
    pr: bool = False

    def check(self, repo: Path) -> None:
        """Raises UsageError, before any work is done, if it could not get there."""
        if self.pr:
            Forge.of(repo)
        if self.branch:
            check_branch(repo, self.branch, may_exist=self.pr)

    @property
    def flags(self) -> list[str]:
        """Those of `debugloop apply`."""
        return ["--branch", self.branch] * bool(self.branch) + ["--pr"] * self.pr


class Description(NamedTuple):
    message: str
    """Of the commit. Its first line is also the title of a pull request."""
    body: str
    failure: str
    """The same whenever the same thing is broken, so that its request is found again."""


@dataclass
class Delivery:
    applied: list[str] = field(default_factory=list)
    branch: str = ""
    pull_request: str = ""
    error: str = ""
    retry: list[str] | None = None
    """The flags with which to ask again, if the patch itself is not at fault."""
    warnings: list[str] = field(default_factory=list)


def deliver_patch(repo: Path, patch: bytes, to: Destination, description: Description) -> Delivery:
    """Commit the patch, push it and apply it, as far as each is asked for. It stops at the first failure."""
    done = Delivery()
    try:
        if to.pr:
            _propose(repo.resolve(), patch, to, description, done)
        elif to.branch:
            commit_to_branch(repo, patch, to.branch, description.message)
            done.branch = to.branch
        done.applied = apply_patch(repo, patch) if to.apply else []
    except DeliveryError as error:
        done.error = Masker().mask(str(error))
    return done


def _propose(repo: Path, patch: bytes, to: Destination, description: Description, done: Delivery) -> None:
    forge, top = Forge.of(repo), enclosing_top(repo) or repo
    key = hashlib.sha256(f"{forge.base} {prefix_of(repo)} {description.failure}".encode()).hexdigest()[:10]
    branch = to.branch or f"debugloop/fix-{key}"

    def keep(tip: str) -> str:
        """The local branch gets the commit first, so that a failure to push loses nothing."""
        ref = f"refs/heads/{branch}"
        found = git(top, "for-each-ref", "--format=%(objectname) %(worktreepath)", ref)
        local, _, checkout = os.fsdecode(found).strip().partition(" ")
        if checkout or not all(map(proposal.is_ours, filter(None, (local, tip)))):
            done.retry = ["--branch", f"{branch}-{proposal.commit[:7]}", "--pr"]
            raise DeliveryError(f"someone has worked on the branch {branch}, so it was left as it is")
        git(top, "update-ref", "-m", "debugloop", ref, commit := proposal.on_top_of(tip), local)
        done.branch = branch
        return commit

    try:
        proposal = Proposal(top, _commit(repo, patch, description.message))
        if work := proposal.left_out():
            done.warnings.append(
                f"The tests ran with uncommitted work that is not in the request: {listed(work)}"
            )
        try:
            if tip := forge.tip(branch):
                forge.fetch(branch)
        except GitError:
            keep("")
            raise
        forge.push(keep(tip), branch)
        body = "".join(f"> **Warning:** {inline(each)}\n\n" for each in done.warnings) + description.body
        done.pull_request = forge.request(branch, headline(description.message, 200), body)
    except (GitError, ForgeError, OSError) as error:
        done.retry = to.flags
        kept = f"; the patch is on the local branch {branch}" if done.branch else ""
        raise DeliveryError(f"no pull request was made: {error}{kept}") from error


def apply_patch(repo: Path, patch: bytes) -> list[str]:
    """Change the user's files, all of them or none, and return their paths. The index is not touched.

    Files that have the change already are left as they are, so applying twice does no harm.
    """
    repo = repo.resolve()
    try:
        with _locked(repo) as lock:
            remove_tree(repo / ".debugloop" / _STAGING)
            files = _versions(repo, patch)
            if pending := {path: file for path, file in files.items() if file.now != file.after}:
                _replace(repo, pending, lock)
    except OSError as error:
        raise DeliveryError(f"cannot apply the patch: {error.strerror}. Nothing was changed") from error
    return list(files)


def is_applied(repo: Path, patch: bytes) -> bool:
    with suppress(DeliveryError, OSError):
        return all(file.now == file.after for file in _versions(repo.resolve(), patch).values())
    return False


def check_branch(repo: Path, name: str, *, may_exist: bool = False) -> None:
    """Raises UsageError unless a branch of this name can be made."""
    if not enclosing_top(repo.resolve()):
        raise UsageError(f"--branch needs a git repository, and {repo} is in none: use --apply")
    try:
        git(repo, "check-ref-format", f"refs/heads/{name}")
        if name.startswith("-") or name in ("HEAD", "@"):
            raise ValueError(name)
    except (GitError, ValueError) as error:
        raise UsageError(f"{headline(name)!r} is not a valid branch name") from error
    taken = git(repo, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    # With no commit yet, the current branch has no ref, and making it would move HEAD.
    taken += git(repo, "branch", "--show-current")
    for other in os.fsdecode(taken).split():
        is_clash = f"{other}/".startswith(f"{name}/") or name.startswith(f"{other}/")
        if is_clash and not (may_exist and other == name):
            raise UsageError(f"there is already a branch {other}: choose another name than {name}")


def commit_to_branch(repo: Path, patch: bytes, name: str, message: str) -> str:
    """Make a branch whose last commit is the patch alone, and return that commit's id.

    The tests passed on the working tree, not on HEAD, so any uncommitted work gets a commit of its own
    first. HEAD, the index and the files are not touched.
    """
    check_branch(repo, name)
    repo = repo.resolve()
    try:
        commit = _commit(repo, patch, message)
        git(repo, "update-ref", "-m", "debugloop", f"refs/heads/{name}", commit, "")
    except (GitError, OSError) as error:
        raise DeliveryError(f"cannot make the branch {name}: {error}") from error
    return commit


def _commit(repo: Path, patch: bytes, message: str) -> str:
    files = {path: (file.before, file.after) for path, file in _versions(repo, patch).items()}
    with TemporaryDirectory(prefix="debugloop-index-") as folder:
        return commit_change(repo, Path(folder) / "index", files, message)


def _versions(repo: Path, patch: bytes) -> dict[str, _Versions]:
    prefix = prefix_of(repo)
    now: dict[str, bytes | None] = {}

    def content(path: str) -> bytes | None:
        file = repo / path
        if Path(os.path.realpath(file)) != file:
            raise PatchConflictError(f"{path} is now behind a symbolic link")
        return now.setdefault(path, file.read_bytes() if file.exists() else None)

    files = {}
    try:
        for part in split_patch(patch):
            try:
                for path, after in patched(part, prefix, content).items():
                    if path in files:
                        raise PatchConflictError(f"it changes {path} twice")
                    files[path] = _Versions(now[path], now[path], after)
            except PatchConflictError as conflict:
                try:
                    undone = patched(part, prefix, content, reverse=True)
                except PatchConflictError:
                    raise conflict from None
                files |= {path: _Versions(now[path], old, now[path]) for path, old in undone.items()}
    except PatchConflictError as error:
        raise DeliveryError(
            f"the patch no longer fits your files ({error}). Nothing was changed, and the patch is kept"
        ) from error
    return files


@contextmanager
def _locked(repo: Path) -> Iterator[int]:
    handle = os.open(repo, os.O_RDONLY)
    try:
        # Some network file systems cannot lock a folder; the check before the swap still holds there.
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield handle
    finally:
        os.close(handle)


def _replace(repo: Path, files: dict[str, _Versions], lock: int) -> None:
    """Write everything aside first, where a full disk does no harm; only renames touch the user's files."""
    staging = state_folder(repo) / _STAGING
    staging.mkdir()
    moves: list[str] = []
    try:
        for number, (path, file) in enumerate(files.items()):
            staged, backup = staging / f"{number}.new", staging / f"{number}.old"
            _stage(staged, file.after or b"", None if file.now is None else repo / path)
            if file.now is not None:
                _stage(backup, file.now, repo / path)
                # Bytecode is matched by size and whole-second mtime, which may both be as they were.
                stamp = max(time.time(), int(backup.stat().st_mtime) + 1)
                os.utime(staged, (stamp, stamp))
            moves += [
                "" if file.after is None else str(staged),
                str(repo / path),
                "" if file.now is None else str(backup),
            ]
        for path, file in files.items():
            if ((repo / path).read_bytes() if (repo / path).exists() else None) != file.now:
                raise DeliveryError(f"{path} was saved just now. Nothing was changed: apply the patch again")
    except BaseException:
        remove_tree(staging)
        raise
    # Not `subprocess.run`, which would kill the swap halfway on Ctrl-C.
    command = [sys.executable, "-I", "-S", str(_SWAP), *moves]
    swap = subprocess.Popen(
        command, cwd=repo, stderr=subprocess.PIPE, pass_fds=[lock], start_new_session=True
    )
    fault = swap.communicate()[1].decode(errors="replace").strip()
    remove_tree(staging)
    if swap.returncode:
        raise DeliveryError(
            f"cannot write {fault}. Nothing was changed" if fault else "applying was cut short: apply again"
        )


def _stage(staged: Path, data: bytes, like: Path | None) -> None:
    write_atomically(staged, data)
    if like:
        status = like.stat()
        with suppress(PermissionError):
            os.chown(staged, status.st_uid, status.st_gid)
        shutil.copystat(like, staged)
