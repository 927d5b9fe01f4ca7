"""Writing to the terminal. Text from users, tests and models is never read as markup or escapes."""

import json

from rich.console import Console
from rich.text import Text

from ..agent.domain.shown_diff import diff_lines
from ..agent.domain.text import printable
from ..agent.host.console import err as err

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""Results."""

COLOURS = {"good": "green", "live": "cyan", "warn": "yellow", "bad": "red", "idle": "dim"}
_DIFF_STYLES = {"file": "bold", "hunk": "cyan", "added": "green", "removed": "red"}


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def labelled(label: str, text: str, style: str = "bold") -> Text:
    return Text.assemble(plain(f"{label}: ", style), plain(text))


def coloured_diff(diff: str, indent: str = "  ") -> Text:
    lines = (plain(indent + line.text, _DIFF_STYLES.get(line.kind, "dim")) for line in diff_lines(diff))
    return Text("\n").join(lines)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))
