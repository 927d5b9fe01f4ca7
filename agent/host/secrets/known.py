"""All the secrets that are known of a project, and the masker that is built from them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from ...errors import UsageError
from ..masking import Masker
from ..settings import Settings, load_settings
from . import kept
from .formats import Entry, entries, is_dotenv
from .pasted import pasted_in
from .private_files import private_files
from .values import claim_of, is_path, is_secret, looks_random, may_be_secret

SECRETS_PER_FILE = 300
SECRETS_IN_FILES = 1000
"""Each is searched for in every text."""

_MAY_HOLD_ONE = re.compile(r"(?i)pass|pw|secret|token|key|auth|cred|cookie|bearer|sess|webhook|hooks\.|@")
_DEFAULT = re.compile(r"\$\{[\w.]+:-?([^{}]+)\}")
_STORE = re.compile(r"(?i)secret|credential|password|keys|tokens")
_WORDS_AND_DIGITS = re.compile(r"(?=.{10})[A-Za-z]+\d{2,}[A-Za-z\d!]*")
_NAMING_KEYS = ("name", "key", "Name", "Key")


def project_masker(repo: Path, settings: Settings | None = None, session: Path | None = None) -> Masker:
    """By default under the project's own settings. `session` is a folder that is kept outside the project."""
    repo = repo.resolve()
    if settings is None:
        settings = Settings()
        with suppress(UsageError):  # A mistake in them should not keep a report from being read.
            settings = load_settings(repo)
    sessions = [file.parent for file in repo.glob(f".debugloop/sessions/*/{kept.FILE}")]
    variables = [*os.environ.items(), ("base_url", settings.base_url)]
    secrets = [
        os.environ.get(settings.api_key_env, ""),
        *_in_variables(((name,), value) for name, value in variables if name != "PWD"),
        *islice(_in_files(repo, settings), SECRETS_IN_FILES),
        *(secret for folder in filter(None, {*sessions, session}) for secret in kept.kept(folder)),
    ]
    return Masker(secrets, repo)


def _in_files(repo: Path, settings: Settings) -> Iterator[str]:
    for file, data in private_files(repo, settings.ignore):
        read = entries(file.name, data)
        found = _in_variables(read) if is_dotenv(file.name) else _in_settings(file.name, read)
        yield from islice(dict.fromkeys(filter(may_be_secret, found)), SECRETS_PER_FILE)


def _in_variables(variables: Iterable[Entry]) -> Iterator[str]:
    """Few variables are named like a secret without being one, so any such name is enough."""
    for keys, value in variables:
        if keys and claim_of(keys[-1]) and not is_path(value):
            yield value
        yield from _inside(value)


def _in_settings(file: str, settings: Iterable[Entry]) -> Iterator[str]:
    named = ""
    for keys, value in settings:
        name = keys[-1] if keys else ""
        # As in `{name: DB_PASSWORD, value: ...}`.
        name, named = (named if name.lower() == "value" else name), (value if name in _NAMING_KEYS else "")
        if "${" in value and (default := _DEFAULT.fullmatch(value)):
            value = default[1]
        is_stored = may_be_secret(value) and _STORE.search(" ".join((file, *keys)))
        if is_secret(name, value) or (
            is_stored and (looks_random(value) or _WORDS_AND_DIGITS.fullmatch(value)) and not is_path(value)
        ):
            yield value
        yield from _inside(value)


def _inside(value: str) -> Iterator[str]:
    """Those in a URL, a connection string, a header or a command."""
    if len(value) < 10_000 and re.search("[:= ]", value) and _MAY_HOLD_ONE.search(value):
        for found in pasted_in(value):
            yield from (found.value, unquote(found.value))
