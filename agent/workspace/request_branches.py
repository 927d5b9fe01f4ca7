"""The two branches of a pull request: the published one that it targets, and ours on top of that.

Ours is only ever added to, and only while all that it adds is ours.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..host import ci
from ..host.git import GitError, git
from .commits import commit_tree, is_in, merge_base, parents_of, resolve, with_trailer
from .forge import Forge, ForgeError

BRANCH_PREFIX = "debugloop/fix-"
_TRAILER = "Debugloop-Digest: "
_PLACE = re.compile(r"\nDebugloop-Branch: (\S+)(?:\nDebugloop-Update: (\d+))?\Z")
_REPLACES = "This replaces the branch's earlier patch, and is described as a whole."


class Base(NamedTuple):
    commit: str
    """Empty before the first commit."""
    remote: str = ""
    branch: str = ""
    """The one on that remote which a request is to target."""

    @property
    def name(self) -> str:
        return f"{self.remote}/{self.branch}" if self.branch else "HEAD"


class Place(NamedTuple):
    """Where a commit of ours stands. Its message says so, since a shallow clone has nothing else to go by."""

    branch: str
    update: int = 0
    """How many red builds of our own commits have led to it."""


def published_base(forge: Forge) -> Base:
    """The checkout's last commit that the target branch has. The remote is asked, since refs go stale."""
    heads = {remote: forge.heads(remote) for remote in forge.homes}
    remote, branch = _named_target(forge, heads) or ("", "")
    if ci.request_branch() and (not branch or ci.is_request_from_fork()):
        raise ForgeError(
            f"the branch {ci.request_branch()} of the request being built is not on {forge.remote}"
        )
    if not branch:
        remote = forge.homes[0]
        usual = forge.default_branch(remote), "main", "master"
        if not (branch := next((each for each in usual if each in heads[remote]), "")):
            raise ForgeError(f"{remote} has no default branch to target: push your branch first")
        forge.fetch(remote, branch, heads[remote][branch])
        branch = _branched_from(forge.repo, heads[remote], branch)
    forge.fetch(remote, branch, tip := heads[remote][branch])
    return Base(_last_shared(forge.repo, tip) or tip, remote, branch)


def presumed_base(forge: Forge) -> Base:
    """As far as the clone can tell, for when the remote cannot be asked. Nothing is pushed on its word."""
    heads = {remote: forge.known_heads(remote) for remote in forge.homes}
    built = ci.request_branch() or forge.branch or ci.pushed_branch()
    remote, branch = _named_target(forge, heads) or (forge.remote, built)
    head = resolve(forge.repo, "HEAD")
    if head and ci.may_be_trial_merge(head) and len(parents := parents_of(forge.repo, head)) == 2:
        with suppress(GitError):
            forge.fetch(remote, branch, parents[1])
        if not resolve(forge.repo, parents[1]):
            raise ForgeError(
                "the checkout is a trial merge that lacks the request's own commit: "
                "check that commit out, or fetch with a depth of at least 2"
            )
        return Base(parents[1], remote, branch)
    return Base(_last_shared(forge.repo, heads[remote].get(branch, "")) or head, remote, branch)


def _named_target(forge: Forge, heads: Mapping[str, Mapping[str, str]]) -> tuple[str, str] | None:
    upstream = forge.setting(f"branch.{forge.branch}.merge").removeprefix("refs/heads/")
    wanted = [ci.request_branch()] if ci.request_branch() else [forge.branch, upstream, ci.pushed_branch()]
    return next(((remote, each) for each in wanted for remote in heads if each in heads[remote]), None)


def _branched_from(repo: Path, heads: Mapping[str, str], default: str) -> str:
    """The nearest branch whose tip is in the checkout's history and not in the default branch's."""
    by_tip = {tip: branch for branch, tip in heads.items()}
    own = os.fsdecode(git(repo, "rev-list", "--ignore-missing", "--topo-order", "HEAD", f"^{heads[default]}"))
    return next((by_tip[commit] for commit in own.split() if commit in by_tip), default)


def _last_shared(repo: Path, tip: str) -> str:
    """A trial merge has the request's own commit as its second parent."""
    if not (head := resolve(repo, "HEAD")):
        return ""
    built = [head, *parents_of(repo, head)[1:2]] if ci.request_branch() else []
    return next((each for each in built if is_in(repo, each, tip)), "") or merge_base(repo, head, tip)


def update_number(repo: Path, base: Base) -> int:
    """Which update a commit on this base would be. 0 unless the base is our commit, on our own branch.

    A branch into which our commit was merged, even by a fast-forward, is not ours.
    """
    place = _place_of(repo, base.commit) if base.commit and base.branch else None
    is_ours = place and (base.branch == place.branch or base.branch.startswith(BRANCH_PREFIX))
    return place.update + 1 if place and is_ours else 0


def next_commit(repo: Path, tree: str, base: str, tip: str, message: str, place: Place) -> str:
    """A commit of `tree` on `base`. It descends from the branch's `tip`, if any, so no push is forced.

    It is the tip itself if the branch has this patch already, with or without later updates.
    """
    has_base, patched = is_in(repo, base, tip), tip
    while (
        has_base and patched != base and (later := _place_of(repo, patched)) and later.update > place.update
    ):
        patched = parents_of(repo, patched)[0]
    if has_base and resolve(repo, f"{patched}^{{tree}}") == tree:
        return tip
    if tip not in ("", base):
        message = message.replace("\n\n", f"\n\n{_REPLACES}\n\n", 1)
    update = f"\nDebugloop-Update: {place.update}" * bool(place.update)
    message = with_trailer(message, f"Debugloop-Branch: {place.branch}{update}")
    parents = [*filter(None, [tip]), *[base] * (not has_base)]
    return commit_tree(repo, tree, parents, with_trailer(message, _TRAILER + _digest(tree, parents, message)))


def below_our_commits(repo: Path, tip: str) -> str:
    """The base of our latest commits there; the tip itself if someone else made, amended or rebased it."""
    while _place_of(repo, tip):
        tip = parents_of(repo, tip)[-1]
    return tip


def _place_of(repo: Path, commit: str) -> Place | None:
    """None unless the clone has the commit, and it is just as we made it."""
    shown = git(repo, "log", "-1", "--ignore-missing", "--no-show-signature", "--format=%T%n%B", commit, "--")
    tree, message = shown.decode(errors="replace").strip().partition("\n")[::2]
    text, _, digest = message.rpartition(f"\n{_TRAILER}")
    if not tree or digest != _digest(tree, parents_of(repo, commit), text):
        return None
    found = _PLACE.search(text)
    return Place(found[1], int(found[2] or 0)) if found else Place("")


def _digest(tree: str, parents: list[str], message: str) -> str:
    words = " ".join([tree, *parents, *message.split()])
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
