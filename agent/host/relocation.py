"""Turning paths that name the user's folders into paths that name our copies of them."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from .shell import WORD, unquoted

_ASSIGNMENT = re.compile(r"(?:\w+|--[\w-]+)=")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.~/-])(?:/[^/\s'\":;,)\\\0]+)+")


class Relocation:
    """Rewrites whole path prefixes wherever they stand in a text. The longest that fits wins."""

    def __init__(self, moves: Mapping[Path, Path]) -> None:
        self._moves = {str(source): str(target).rstrip("/") for source, target in moves.items()}
        # A copy may lie inside the original, and a path into it must not be moved again.
        self._moves = {target: target for target in self._moves.values() if target} | self._moves
        sources = "|".join(map(re.escape, sorted(self._moves, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?:(?<![\w.~/-])|(?<=://))(?:{sources})(?![^/\s'\":;,)\\])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._moves[found[0]], text)

    def through_links(self, text: str) -> str:
        """Also moves the paths that reach a folder by way of a link, as those under a linked home do."""
        return _ABSOLUTE_PATH.sub(lambda found: self._resolved(found[0]), self(text))

    def _resolved(self, name: str) -> str:
        # Only folders are resolved: a virtualenv's python is a link that must stay one.
        folder, file = (name, "") if os.path.isdir(name) else os.path.split(name)  # noqa: PTH112
        real = str(Path(os.path.realpath(folder), file))
        return moved if (moved := self(real)) != real else name


def aimed_at_copy(command: str, relocate: Relocation, original: Path, copy: Path) -> str:
    """The command with every path that leads to the user's folders leading to our copies instead."""

    def moved(found: re.Match[str]) -> str:
        raw, word = found[0], unquoted(found[0])
        prefix = assignment[0] if (assignment := _ASSIGNMENT.match(word)) else ""
        value = word.removeprefix(prefix)
        path = _absolute(value, original, copy)
        target = relocate(path)
        if target == path and (path == value or "../" not in value):
            return raw
        if re.search(r"[`*?]", raw) or "$" in target:
            return relocate(raw)  # The shell still has to expand it.
        return prefix + shlex.quote(target)

    return WORD.sub(moved, command)


def _absolute(value: str, original: Path, copy: Path) -> str:
    """Spell out a path that, from the copy, would miss what it names from the original."""
    if value.startswith("../") and os.path.lexists(original / value) and not os.path.lexists(copy / value):
        return os.path.normpath(original / value)
    value = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: os.environ.get("HOME", "~"), value)
    if not value.startswith("/"):
        return value
    path = Path(os.path.normpath(value))
    # The project may be reached through a link. What follows it, such as bin/python, stays unresolved.
    for folder in [path, *path.parents]:
        if os.path.realpath(folder) == str(original):
            return str(original / path.relative_to(folder))
    return str(path) if "/../" in value else value
