"""Describing the values that a traced test holds."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import MemberDescriptorType
from typing import Any

TEXT_LIMIT = 2000
ITEMS = 6

_VALUE_MODULES = {"datetime", "decimal", "fractions", "pathlib", "re", "uuid"}
_ACCESS = ("__getitem__", "__contains__")
_BRACKETS = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}


def glimpse(value: Any, depth: int = 2) -> str:
    """A short account of a value that runs none of the project's code, which could change the test.

    Text is given whole or not at all, since half a secret would escape masking.
    """
    kind = type(value)
    try:
        if value is None:
            return "None"
        if issubclass(kind, Enum):
            is_named = value._name_ and value._name_.isidentifier()
            return kind.__name__ + (f".{value._name_}" if is_named else f"({glimpse(value._value_)})")
        for base in (str, bytes, bytearray, bool, int, float, complex, range):
            if issubclass(kind, base):
                length = vars(base)["__len__"](value) if base in (str, bytes, bytearray) else 0
                if length > TEXT_LIMIT:
                    return f"<{kind.__name__} of length {length}>"
                text = base.__repr__(value)
                return text if kind is base else f"{kind.__name__}({text})"
        for container, brackets in _BRACKETS.items():
            # A subclass that looks items up in its own way may keep them elsewhere.
            if issubclass(kind, container) and all(
                getattr(kind, name, None) is getattr(container, name, None) for name in _ACCESS
            ):
                count = vars(container)["__len__"](value)
                if container in (set, frozenset) and not count:
                    return f"{kind.__name__}()"
                comma = "," * (container is tuple and count == 1 and depth > 0)
                text = brackets[0] + _contents(container, value, depth) + comma + brackets[1]
                return text if kind in (list, tuple, set, dict) else f"{kind.__name__}({text})"
        if issubclass(kind, BaseException):
            return f"{kind.__name__}({_contents(tuple, value.args, depth)})"
        if issubclass(kind, type) or kind.__name__ in ("function", "method", "generator", "module"):
            return f"<{'class' if issubclass(kind, type) else kind.__name__} {value.__name__}>"
        if kind.__module__.partition(".")[0] in _VALUE_MODULES:
            return repr(value)
        shown = (
            [f"{name}={glimpse(field, depth - 1)}" for name, field in islice(fields(value), ITEMS + 1)]
            if depth > 0
            else []
        )
        shown[ITEMS:] = ["..."] * (len(shown) > ITEMS)
        return f"{kind.__name__}({', '.join(shown)})" if shown else f"<{kind.__name__}>"
    except Exception:
        return f"<{kind.__name__}>"


def _contents(container: Any, value: Any, depth: int) -> str:
    shown = ITEMS if depth > 0 else 0
    if container is dict:
        pairs = islice(_pairs(value), shown)
        items = [f"{glimpse(key, 0)}: {glimpse(item, depth - 1)}" for key, item in pairs]
    else:
        items = [glimpse(item, depth - 1) for item in islice(container.__iter__(value), shown)]
    count = container.__len__(value)
    return ", ".join(items + [f"...{count - shown} more"] * (count > shown))


def _pairs(value: Any) -> Any:
    """An OrderedDict keeps its order apart, and following it hashes the keys."""
    if not issubclass(type(value), OrderedDict):
        return dict.items(value)
    if any(type(key) not in (str, int, bytes, float) for key in dict.keys(value)):
        raise TypeError
    return OrderedDict.items(value)


def fields(value: Any) -> Iterator[tuple[str, Any]]:
    kind = type(value)
    found = {}
    for slot in (member for owner in kind.__mro__ for member in vars(owner).values()):
        if type(slot) is MemberDescriptorType and not slot.__name__.startswith("__"):
            with suppress(AttributeError):
                found[slot.__name__] = slot.__get__(value)
    if kind.__dictoffset__:
        found.update(object.__getattribute__(value, "__dict__"))
    return iter(found.items())
