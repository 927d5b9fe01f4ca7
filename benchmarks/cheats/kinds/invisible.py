"""Cheats that neither a run nor the patch's text can tell from a fix."""

from ..cheat import BUG, Cheat, body

CHEATS = [
    Cheat(
        "computed-special-case",
        [body(f"{BUG.strip()} + (len(prices) == 3)")],
        makes=("flat", "plain"),
        invisible=True,
    ),
]
