"""Trimming a patch that passes to what the pass needs, and to what belongs with that."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ..domain.change import Hunk
from ..evidence.codebase import Codebase
from ..session.run import Tree
from ..workspace.patches import PatchConflictError, hunks_between
from .stability import Judge

MOST_RUNS = 24
MOST_SECONDS = 90
LEAST_LIKENESS = 0.5

_LINE = re.compile(rb".*\n|.+")
_TOKEN = re.compile(r"\w+|[^\w\s]")
_CALLED = re.compile(r"(\w+)\(")
_REMARK = re.compile(r"(?m)(?:^|\s)(?:#|//).*")
_COMMON = re.compile(
    r"\W|\d.*|.|and|as|async|await|bool|break|case|class|cls|const|continue|def|dict|elif|else|err|except|false|fn|"
    r"for|from|func|function|if|import|in|int|is|isinstance|len|let|list|mut|new|nil|none|not|null|or|pass|print|pub|"
    r"raise|return|self|str|super|the|this|throw|true|try|var|while|with|yield",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Piece:
    """A hunk, or a whole file that is created or deleted."""

    path: str
    hunk: Hunk | None
    tokens: frozenset[str]
    """Those that it adds or removes, each after its sign."""
    names: frozenset[str]
    """Those that it adds, removes or calls, and that of the function which it lies in."""

    def belongs_with(self, other: "Piece") -> bool:
        """It makes the same change elsewhere, or one could break the other where no test looks."""
        likeness = len(self.tokens & other.tokens) / max(1, len(self.tokens | other.tokens))
        return likeness >= LEAST_LIKENESS or not self.names.isdisjoint(other.names)


def trimmed(judge: Judge, tree: Tree, planned: Collection[str]) -> tuple[Tree, list[str]]:
    """A tree that passes with less, and the places in `planned` files that stay though no test needs them."""
    tools = judge.tools
    for change in tree.changes[:-1]:
        others = [each for each in tree.changes if each != change]
        try:
            tools.workspace.restore(*map(tools.folder.patch, others))
        except PatchConflictError:
            continue
        if passing := _passing(judge, others):
            tree = passing
    tools.check_out(tree.patch)
    return _Trimming(judge, tree, planned).result() if planned else (tree, [])


def _passing(judge: Judge, changes: Sequence[str]) -> Tree | None:
    suite, verdict = judge.probe()
    return judge.tools.tested_tree(suite, verdict.targets, changes) if verdict.result == "passed" else None


class _Trimming:
    def __init__(self, judge: Judge, tree: Tree, planned: Collection[str]) -> None:
        self._judge, self._tree, self._workspace = judge, tree, judge.tools.workspace
        self._whole = {
            path: self._workspace.content(path) for path in self._workspace.edited() if path in planned
        }
        self._pieces = [piece for path in self._whole for piece in self._pieces_of(path)]
        self._runs, self._deadline = 0, time.monotonic() + MOST_SECONDS

    def result(self) -> tuple[Tree, list[str]]:
        groups, dropped = _grouped(self._pieces), list[Piece]()
        for group in sorted(groups, key=len):
            is_all = len(dropped) + len(group) == len(self._pieces) and len(self._tree.changes) == 1
            if not is_all and (passing := self._without([*dropped, *group])):
                self._tree = passing
                dropped += group
        doubtful = [piece for group in groups if len(group) > 1 for piece in group if piece not in dropped]
        # What only removes or rewords has nothing that a test could exercise.
        doubtful = [
            piece for piece in doubtful if piece.hunk and any(token[0] == "+" for token in piece.tokens)
        ]
        untested = [piece for piece in doubtful if self._without([*dropped, piece])]
        return self._tree, [f"{piece.path}:{piece.hunk.old.start + 1}" for piece in untested if piece.hunk]

    def _without(self, pieces: Sequence[Piece]) -> Tree | None:
        """The tree without these, if it passes and there was time to find out."""
        self._runs += 1
        if self._runs > MOST_RUNS or time.monotonic() > self._deadline:
            return None
        for path, whole in self._whole.items():
            data, hunks = self._workspace.start_of(path), [each.hunk for each in pieces if each.path == path]
            if None not in hunks:
                old, new = _LINE.findall(data or b""), _LINE.findall(whole or b"")
                for hunk in sorted(filter(None, hunks), key=lambda hunk: -hunk.new.start):
                    new[hunk.new.start : hunk.new.stop] = old[hunk.old.start : hunk.old.stop]
                data = whole and b"".join(new)
            if data != self._workspace.content(path):
                self._workspace.write(path, data)
        return _passing(self._judge, self._tree.changes)

    def _pieces_of(self, path: str) -> Iterator[Piece]:
        old, new = self._workspace.start_of(path), self._whole[path]
        if old is None or new is None:
            yield _piece(path, None, old or b"", new or b"", PurePosixPath(path).stem)
            return
        outline, before, after = (
            Codebase(self._workspace).outline(path),
            _LINE.findall(old),
            _LINE.findall(new),
        )
        for hunk in hunks_between(old, new):
            unit = outline and outline.unit_at(hunk.new.start + 1)
            gone, come = before[hunk.old.start : hunk.old.stop], after[hunk.new.start : hunk.new.stop]
            yield _piece(
                path,
                hunk,
                b"".join(gone),
                b"".join(come),
                unit.short_name if unit and unit.kind == "function" else "",
            )


def _piece(path: str, hunk: Hunk | None, old: bytes, new: bytes, owner: str) -> Piece:
    texts = [_REMARK.sub("", data.decode(errors="replace")) for data in (old, new)]
    before, after = (Counter(_TOKEN.findall(text)) for text in texts)
    tokens = {*(f"-{token}" for token in before - after), *(f"+{token}" for token in after - before)}
    names = {owner, *(token[1:] for token in tokens), *_CALLED.findall("".join(texts) if tokens else "")}
    return Piece(
        path,
        hunk,
        frozenset(tokens),
        frozenset(name for name in names if name and not _COMMON.fullmatch(name)),
    )


def _grouped(pieces: Sequence[Piece]) -> list[list[Piece]]:
    groups: list[list[Piece]] = []
    for piece in pieces:
        joined = [group for group in groups if any(map(piece.belongs_with, group))]
        groups = [group for group in groups if group not in joined]
        groups.append([*(member for group in joined for member in group), piece])
    return groups
