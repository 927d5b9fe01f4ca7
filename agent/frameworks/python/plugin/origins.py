"""Which code tests, fixtures and hooks come from, and which files that code reads."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from typing import Any

WHOLE_FILE = "*"
INLINE = ""
"""Says that tests are collected from a file which may hold their subject too."""

_MOST_FILES = 20_000
_TEST_MEMBER = re.compile(r"test|assert|(?:set|tear)_?(?:up|down)", re.IGNORECASE)


def code_of_module(module: Any) -> str:
    """A pattern that takes every module, or a file named on the command line, says nothing of its kind."""
    patterns = [pattern.rpartition("/") for pattern in module.config.getini("python_files")]
    telling = ((folder, name) for folder, _, name in patterns if folder or not fnmatch("a.py", name))
    is_test_file = any(
        fnmatch(str(module.path), f"*/{folder}/{name}".replace("//", "/")) for folder, name in telling
    )
    return WHOLE_FILE if is_test_file else INLINE


def code_of_tests(items: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """Files, each with a name at its top level."""
    owners = set()
    for item in items:
        if hasattr(item, "originalname"):
            owners |= {item.cls, item.module}
            yield from place_of(_undecorated(item.function))
        elif not item.path.suffix.startswith(".py"):  # A doctest or a linter's check may belong to source.
            yield str(item.path), WHOLE_FILE
    yield from code_of_owners(owners)


def code_of_owners(owners: Iterable[Any]) -> Iterator[tuple[str, str]]:
    """The test classes among these with their bases, and the assertions that classes and modules hold."""
    for owner in filter(None, owners):
        for base in getattr(owner, "__mro__", ()):
            if any(map(_TEST_MEMBER.match, vars(base))):
                yield from place_of(base)
        for name, member in list(vars(owner).items()):
            if name.startswith("assert") and inspect.isfunction(member):
                yield from place_of(member)


def code_of_plugins(session: Any) -> Iterator[tuple[str, str]]:
    closures = {id(info): info for item in session.items if (info := getattr(item, "_fixtureinfo", None))}
    named = (getattr(info, "name2fixturedefs", {}).values() for info in closures.values())
    for fixture in {fixture for overrides in named for each in overrides for fixture in each}:
        yield from place_of(fixture.func, depth=2)
    for hook in vars(session.config.pluginmanager.hook).values():
        for implementation in hook.get_hookimpls():
            yield from place_of(implementation.function, depth=2)


def _undecorated(function: Any) -> Any:
    """A decorator that hides what it wraps may be the very source under test."""
    for cell in getattr(function, "__closure__", None) or ():
        with suppress(ValueError):
            if inspect.isfunction(inner := cell.cell_contents) and inner.__name__.startswith("test"):
                return inner
    return function


def place_of(definition: Any, depth: int = 1) -> Iterator[tuple[str, str]]:
    """At depth 2 a method stands for itself, since the rest of a plugin's class may be source."""
    with suppress(Exception):
        if inspect.isclass(definition):
            yield inspect.getfile(definition), definition.__qualname__.partition(".")[0]
        else:
            function = inspect.unwrap(getattr(definition, "__func__", definition))
            steps = function.__qualname__.partition(".<locals>")[0].split(".")
            yield function.__code__.co_filename, ".".join(steps[:depth])


class DataWatch:
    """Notes which of the project's modules read each of its other files; none, if only plugins do."""

    def __init__(self, root: str) -> None:
        self._root = root + os.sep
        self.readers: dict[str, set[str]] = {}
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: Any) -> None:
        if event != "open" or isinstance(arguments[0], int) or len(self.readers) > _MOST_FILES:
            return
        if arguments[2] & os.O_ACCMODE != os.O_RDONLY:
            return
        with suppress(Exception):
            path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
            if self._is_ours(path) and not path.endswith((".py", ".pyc")):
                self.readers.setdefault(path[len(self._root) :], set()).update(self._readers())

    def _readers(self) -> list[str]:
        frame: Any = sys._getframe()
        while frame:
            if self._is_ours(file := frame.f_code.co_filename):
                return [file[len(self._root) :]]
            frame = frame.f_back
        return []

    def _is_ours(self, path: str) -> bool:
        return path.startswith(self._root) and "site-packages" not in path
