"""The user's test command as words: what it names, and the same line aimed at the copy."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ..errors import UsageError
from .relocation import Relocation

COMMAND_LIMIT = 30_000

_WORD = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+""", re.DOTALL)
_ASSIGNMENT = re.compile(r"(?:\w+|--[\w-]+)=")
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?")
_PYTEST = ("pytest", "py.test")


def words_of(command: str) -> list[str]:
    """Without quotes and shell operators. A UsageError says if the shell could not read it either."""
    if len(command) > COMMAND_LIMIT or "\0" in command:
        raise UsageError(f"the test command must be text of at most {COMMAND_LIMIT:,} characters")
    try:
        shlex.split(command, comments=True)
        return [_unquoted(word) for word in _WORD.findall(command)]
    except ValueError as error:
        raise UsageError(f"the test command cannot be read ({str(error).lower()}): {command}") from error


def is_python(word: str) -> bool:
    return _PYTHON.fullmatch(Path(word).name) is not None


def is_pytest(word: str) -> bool:
    return Path(word).name in _PYTEST


def is_bare_pytest(command: str) -> bool:
    """Whether it starts pytest and nothing else, so that it cannot install anything or reset variables."""
    words = words_of(command)
    if not words or not _is_simple(command):
        return False
    return is_pytest(words[0]) or (is_python(words[0]) and words[1:3] == ["-m", "pytest"])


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

    return _WORD.sub(moved, command)


def for_tests(command: str, tests: Sequence[str], root: Path, interpreter: str) -> str:
    """A command line that runs just these pytest tests with the user's own options."""
    words = shlex.split(command) if _is_simple(command) else []
    programs = (index for index, word in enumerate(words) if is_pytest(word) and words[index - 1] != "--with")
    start = next((index + 1 for index in programs), None)
    if start is None:
        return shlex.join([interpreter or "python", "-m", "pytest", *tests])
    kept = [
        word
        for before, word in zip(words[start - 1 :], words[start:], strict=False)
        if word.startswith("-") or _takes_path(before) or not (root / word.partition("::")[0]).exists()
    ]
    head = [found[0] for found in _WORD.finditer(command)][:start]
    return " ".join([*head, shlex.join([*kept, *tests])])


def _takes_path(option: str) -> bool:
    """Whether the next word is this option's value, even if a file has that name."""
    endings = ("dir", "file", "xml", "config", "cov", "ignore", "ignore-glob", "deselect", "basetemp")
    is_long = option.startswith("--") and "=" not in option
    return option in ("-c", "-k", "-m", "-o", "-p") or (is_long and option.endswith(endings))


def _is_simple(command: str) -> bool:
    return not _WORD.sub("", command.strip()).strip(" \t") and not re.search(r"`|\$\(", command)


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
