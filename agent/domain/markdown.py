"""Putting text from users, tests and models into GitHub's Markdown so that it stays text."""

import re
from collections.abc import Iterable

from .text import clip, printable

SIZE_LIMIT = 60_000
"""GitHub refuses a description of more than 65,536 characters."""
_CUT_SHORT = "Some details were left out for length. The HTML report has them all."
_SPECIAL = re.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])")
# GitLab takes a line that begins with a slash for a command.
_LIST_MARKER = re.compile(r"^[-+=/]|(?<=\d)[.)]$")
# GitHub makes links, mentions and emoji of these whatever is escaped, but never within code.
_LINKED = re.compile(r"@\w|#\d|://|www\.|(?<![\w:]):\w+:", re.IGNORECASE)


def inline(text: str, limit: int = 2000) -> str:
    """One line that is safe in a paragraph, a heading, a list item or a table's cell."""
    words = clip(printable(text), limit).split()
    return " ".join(_word(word, is_first=index == 0) for index, word in enumerate(words))


def code(text: str, limit: int = 2000) -> str:
    """A code span. In a table's cell, each `|` in it needs a backslash as well."""
    text = " ".join(clip(printable(text), limit).split())
    ticks, gap = backticks(text, 1), " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}" if text else ""


def fenced(text: str, language: str = "", limit: int = 20_000) -> str:
    text = clip(printable(text), limit).rstrip("\n")
    ticks = backticks(text)
    return f"{ticks}{language}\n{text}\n{ticks}"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def folded(title: str, *blocks: str) -> str:
    body = "\n\n".join(filter(None, blocks))
    return body and f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def within_limit(wanted: Iterable[str]) -> str:
    blocks: list[str] = []
    room, cut_short = SIZE_LIMIT, False
    for block in filter(None, wanted):
        if len(block) < room:
            blocks.append(block)
            room -= len(block) + 2
        else:
            cut_short = True
    return "\n\n".join([*blocks, _CUT_SHORT] if cut_short else blocks) + "\n"


def _word(word: str, is_first: bool) -> str:
    if _LINKED.search(word):
        return "&#124;".join(map(code, word.split("|")))
    word = _SPECIAL.sub(r"\\\g<0>", word)
    return _LIST_MARKER.sub(r"\\\g<0>", word) if is_first else word


def backticks(text: str, least: int = 3) -> str:
    """A run of them that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
