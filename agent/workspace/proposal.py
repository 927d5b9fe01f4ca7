"""The branch behind a pull request: the patch alone on top of HEAD, and never anything forced."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ..host.git import GitError, git, names
from .commits import missing_identity

_TRAILER = "\n\nDebugloop-Digest: "


@dataclass
class Proposal:
    """`commit` holds the patch; its parent is HEAD, or a commit of the user's uncommitted work."""

    repo: Path
    commit: str

    def left_out(self) -> list[str]:
        """The uncommitted work that the tests ran with. New files count if they are of the patch's kind."""
        kinds = {PurePosixPath(path).suffix for path in self._changes(f"{self.commit}^", self.commit)}
        work = self._changes("HEAD", f"{self.commit}^")
        return [
            path for path, facts in work.items() if facts[-1] != "A" or PurePosixPath(path).suffix in kinds
        ]

    def is_ours(self, commit: str) -> bool:
        """Whether we made it, and nobody has amended or rebased it since."""
        tree, parents, message = self._git(
            "log", "-1", "--no-show-signature", "--format=%T%n%P%n%B", commit
        ).split("\n", 2)
        text, _, digest = message.rpartition(_TRAILER)
        return digest == _digest(tree, parents.split(), text)

    def on_top_of(self, tip: str) -> str:
        """A commit of HEAD plus the patch. It descends from `tip`, if there is one, so no push is forced."""
        head, tree = self._git("rev-parse", "HEAD"), self._tree()
        has_head = bool(tip) and self._git("merge-base", tip, head) == head
        if has_head and self._git("rev-parse", f"{tip}^{{tree}}") == tree:
            return tip
        parents = [*filter(None, [tip]), *[head] * (not has_head)]
        text = self._git("log", "-1", "--no-show-signature", "--format=%B", self.commit)
        message = f"{text}{_TRAILER}{_digest(tree, parents, text)}\n".encode(errors="replace")
        options = [word for parent in parents for word in ("-p", parent)]
        made = git(
            self.repo,
            "commit-tree",
            tree,
            *options,
            stdin=message,
            accept=(0,),
            **missing_identity(self.repo),
        )
        return made.decode().strip()

    def _tree(self) -> str:
        changes = self._changes(f"{self.commit}^", self.commit)
        if mixed := changes.keys() & self._changes("HEAD", f"{self.commit}^"):
            raise GitError(
                f"{min(mixed)} has uncommitted work under the patch, which is not ours to publish: commit it"
            )
        entries = "".join(f"{facts[1]} {facts[3]}\t{path}\0" for path, facts in changes.items())
        with TemporaryDirectory(prefix="debugloop-index-") as folder:
            index = str(Path(folder) / "index")
            git(self.repo, "read-tree", "HEAD", GIT_INDEX_FILE=index)
            git(
                self.repo,
                "update-index",
                "-z",
                "--index-info",
                stdin=os.fsencode(entries),
                GIT_INDEX_FILE=index,
            )
            return git(self.repo, "write-tree", GIT_INDEX_FILE=index).decode().strip()

    def _changes(self, old: str, new: str) -> dict[str, list[str]]:
        """By path: both modes, both blobs and the status letter."""
        entries = names(git(self.repo, "diff-tree", "-r", "-z", "--no-renames", old, new))
        return {path: facts[1:].split() for facts, path in zip(entries[::2], entries[1::2], strict=True)}

    def _git(self, *arguments: str) -> str:
        return git(self.repo, *arguments, accept=(0, 1)).decode(errors="replace").strip()


def _digest(tree: str, parents: list[str], message: str) -> str:
    return hashlib.sha256(" ".join([tree, *parents, *message.split()]).encode(errors="replace")).hexdigest()[
        :16
    ]
