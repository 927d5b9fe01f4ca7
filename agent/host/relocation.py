"""Turning paths that name the user's folders into paths that name our copies of them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

_ABSOLUTE_PATH = re.compile(r"(?<![\w.~/-])(?:/[^/\s'\":;,)\\\0]+)+")


class Relocation:
    """Rewrites whole path prefixes wherever they stand in a text. The longest that fits wins."""

    def __init__(self, moves: Mapping[Path, Path]) -> None:
        self._moves = {str(source): str(target) for source, target in moves.items()}
        # A copy may lie inside the original, and a path into it must not be moved again.
        self._moves = {target: target for target in self._moves.values()} | self._moves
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
