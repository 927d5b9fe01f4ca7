"""Turning paths that name the user's folders into paths that name our copies of them."""

import re
from collections.abc import Mapping
from pathlib import Path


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
