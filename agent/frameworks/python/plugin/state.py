"""The values that outlive a test: those in the project's modules, and those of the process."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from .channel import file_of
from .values import fields, glimpse

MOST_VALUES = 50_000
ENTRIES = 200
DEPTH = 3
MOST_CHANGES = 60

_PYTHONS_OWN = ("__builtins__", "__warningregistry__", "__annotations__", "__slotnames__")


class State:
    """As it is now, by the expression that gives each value. None of the project's code is run."""

    def __init__(self, root: str, known: Collection[str] = ()) -> None:
        """`known` are modules of the project, whatever a test has done to their `__file__`."""
        files = {name: file_of(module) for name, module in list(sys.modules.items())}
        self.modules = {
            name
            for name, file in files.items()
            if name in known or (file.startswith(root + os.sep) and "site-packages" not in file)
        }
        self.values = {"os.getcwd()": "", "sys.path": glimpse(len(sys.path))}
        with suppress(OSError):
            self.values["os.getcwd()"] = os.getcwd()  # noqa: PTH109
        self.values.update(
            (f"os.environ[{name!r}]", glimpse(value))
            for name, value in os.environ.items()
            if not name.startswith(("PYTEST_", "DEBUGLOOP_"))
        )
        self._seen: set[int] = set()
        for name in sorted(self.modules):
            self.values.update(islice(self._within(name, vars(sys.modules[name])), MOST_VALUES))

    def changes_since(self, before: State) -> list[tuple[str, str, str]]:
        """A module that was imported meanwhile has nothing to be compared with."""
        fresh = tuple(f"{name}." for name in self.modules - before.modules)
        changed = [
            (name, before.values.get(name, ""), self.values.get(name, ""))
            for name in {**before.values, **self.values}
            if before.values.get(name) != self.values.get(name) and not name.startswith(fresh)
        ]
        return changed[:MOST_CHANGES]

    def _within(self, owner: str, names: Any) -> Iterator[tuple[str, str]]:
        for name, value in list(names.items()):
            if name.startswith("@") or name in _PYTHONS_OWN:
                continue
            kind = type(value)
            if kind is ModuleType:
                # A library's function may have been replaced.
                if value.__name__ not in self.modules and self._is_new(value):
                    replaceable = (each for each in list(vars(value).items()) if callable(each[1]))
                    yield from ((f"{value.__name__}.{key}", glimpse(each, 0)) for key, each in replaceable)
            elif issubclass(kind, type):
                if vars(value).get("__module__") == owner and self._is_new(value):
                    yield from self._within(f"{owner}.{name}", vars(value))
            elif kind is FunctionType and value.__defaults__:
                yield f"{owner}.{name}.__defaults__", glimpse(value.__defaults__)
            elif kind.__name__ == "_lru_cache_wrapper":
                yield f"{owner}.{name}.cache_info().currsize", glimpse(value.cache_info().currsize)
            else:
                yield from self._parts(f"{owner}.{name}", value, DEPTH)

    def _parts(self, name: str, value: Any, depth: int) -> Iterator[tuple[str, str]]:
        parts: list[tuple[str, Any]] = []
        if depth and issubclass(type(value), dict):
            parts = [(f"[{glimpse(key, 0)}]", item) for key, item in islice(dict.items(value), ENTRIES)]
        elif depth and type(value).__module__ in self.modules:
            parts = [(f".{key}", item) for key, item in fields(value)]
        if not parts:
            yield name, glimpse(value)
        elif self._is_new(value):
            for step, item in parts:
                yield from self._parts(name + step, item, depth - 1)

    def _is_new(self, value: Any) -> bool:
        """What two modules share is listed once."""
        is_new = id(value) not in self._seen
        self._seen.add(id(value))
        return is_new
