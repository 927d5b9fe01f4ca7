"""The branch behind a pull request: only ever added to, and only while all that it adds is ours."""

import hashlib
from pathlib import Path

from ..host.git import git
from .commits import commit_tree, is_in, parents_of, resolve

_TRAILER = "\n\nDebugloop-Digest: "


def proposal(repo: Path, tree: str, base: str, tip: str, message: str) -> str:
    """A commit of `tree` on `base`. It descends from the branch's `tip`, if any, so no push is forced."""
    has_base = is_in(repo, base, tip)
    if has_base and resolve(repo, f"{tip}^{{tree}}") == tree:
        return tip
    parents = [*filter(None, [tip]), *[base] * (not has_base)]
    return commit_tree(repo, tree, parents, f"{message}{_TRAILER}{_digest(tree, parents, message)}")


def foundation(repo: Path, tip: str) -> str:
    """The base of our latest commits there; the tip itself if someone else made, amended or rebased it."""
    while True:
        shown = git(repo, "log", "-1", "--no-show-signature", "--format=%T%n%B", tip)
        tree, message = shown.decode(errors="replace").strip().partition("\n")[::2]
        text, _, digest = message.rpartition(_TRAILER)
        if digest != _digest(tree, parents := parents_of(repo, tip), text):
            return tip
        if not resolve(repo, tip := parents[-1]):
            return tip


def _digest(tree: str, parents: list[str], message: str) -> str:
    words = " ".join([tree, *parents, *message.split()])
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
