"""The sentences that code puts into a prompt, as the prompt variant in use words them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from string import Template

from ..errors import UsageError
from .files import read_toml, shipped

FILE = "phrases.toml"

_variant: ContextVar[Mapping[str, str] | None] = ContextVar("phrases", default=None)


def say(key: str, /, **values: object) -> str:
    """A name that is not among the values stands for another phrase."""
    phrases = {**_defaults(), **(_variant.get() or {})}
    return Template(phrases[key]).substitute({**phrases, **values})


@contextmanager
def worded_as(phrases: Mapping[str, str]) -> Iterator[None]:
    token = _variant.set(phrases)
    try:
        yield
    finally:
        _variant.reset(token)


def read_phrases(folder: Path) -> dict[str, str]:
    """Those that this variant words in its own way. A UsageError names any that could not be used."""
    file, defaults = folder / FILE, _defaults()
    phrases = read_toml(file) if file.exists() else {}
    for key, text in phrases.items():
        if key not in defaults or not isinstance(text, str):
            raise UsageError(
                f"{file}: {key} must be the name of a phrase in the default variant, with a text"
            )
        known = Template(defaults[key]).get_identifiers()
        if not Template(text).is_valid() or not set(Template(text).get_identifiers()) <= set(known):
            names = ", ".join(f"${name}" for name in known) or "no names"
            raise UsageError(f"{file}: {key} may use {names}; write a dollar sign as $$")
    return {key: text for key, text in phrases.items() if text != defaults[key]}


@cache
def _defaults() -> dict[str, str]:
    return read_toml(shipped("prompts") / "default" / FILE)
