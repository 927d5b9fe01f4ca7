"""The user's test command as words: what it names, and the same line aimed at the copy."""

import os
import re
import shlex
from pathlib import Path

from ..errors import UsageError
from .relocation import Relocation

COMMAND_LIMIT = 30_000

WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+""", re.DOTALL)
_ASSIGNMENT = re.compile(r"(?:\w+|--[\w-]+)=")


def words_of(command: str) -> list[str]:
    """Without quotes and shell operators. A UsageError says if the shell could not read it either."""
    if len(command) > COMMAND_LIMIT or "\0" in command:
        raise UsageError(f"the test command must be text of at most {COMMAND_LIMIT:,} characters")
    try:
        shlex.split(command, comments=True)
        return [_unquoted(word) for word in WORD.findall(command)]
    except ValueError as error:
        raise UsageError(f"the test command cannot be read ({str(error).lower()}): {command}") from error


def aimed_at_copy(command: str, relocate: Relocation, original: Path, copy: Path) -> str:
    """The command with every path that leads to the user's folders leading to our copies instead."""

    def moved(found: re.Match[str]) -> str:
        raw, word = found[0], _unquoted(found[0])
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


def is_simple(command: str) -> bool:
    return not WORD.sub("", command.strip()).strip(" \t") and not re.search(r"`|\$\(", command)


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))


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
