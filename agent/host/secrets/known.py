"""Finding a project's secrets in its variables and private files, and building its masker from them."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from ...domain.file_names import SECRET_PATTERNS, is_secret_file
from ...errors import UsageError
from ..files import MEGABYTE
from ..git import GitError, as_repository, git, names, top_of, up_to_top
from ..masking import Masker
from ..settings import Settings, load_settings
from . import stored
from .formats import Entry, entries, is_dotenv, reader_of
from .pasted import pasted_in
from .values import claim_of, is_path, is_secret, looks_random, may_be_secret

SECRETS_PER_FILE = 300
SECRETS_IN_FILES = 1000
"""Each is searched for in every text."""

_MAY_HOLD_ONE = re.compile(r"(?i)pass|pw|secret|token|key|auth|cred|cookie|bearer|sess|webhook|hooks\.|@")
_DEFAULT = re.compile(r"\$\{[\w.]+:-?([^{}]+)\}")
_STORE = re.compile(r"(?i)secret|credential|password|keys|tokens")
_WORDS_AND_DIGITS = re.compile(r"(?=.{10})[A-Za-z]+\d{2,}[A-Za-z\d!]*")
_NAMING_KEYS = ("name", "key", "Name", "Key")
FILE_LIMIT = MEGABYTE
TOTAL_LIMIT = 4 * MEGABYTE
COUNT_LIMIT = 500
OTHER_FILE_LIMIT = 32 * 1024
OTHER_TOTAL_LIMIT = 256 * 1024
"""For code and the files in ignored folders, unless the path suggests settings: more is generated or data."""
ENTRIES_PER_FOLDER = 2000
ENTRIES_IN_ALL = 50_000

_PACKAGES = ("node_modules", ".venv", "venv", "site-packages", "bower_components", "vendor", ".debugloop")
_OUTPUT = re.compile(
    r"\.?(?:git|tox|nox|hypothesis|\w*cache_*|build|dist|target|out|obj|coverage|htmlcov|next|nuxt|gradle|"
    r"yarn|terraform|eggs|pixi|locales?|i18n|translations)|.*\.egg-info"
)
_SETTINGS = re.compile(
    r"(?i)secret|cred|conf|setting|local|env|passw|auth|key|token|private|database|prod(?:uction)?\b|instance"
)
_EXAMPLES = re.compile(r"(?i)[._-](?:example|sample|template|dist)(?:\.|$)|-lock\.|\.min\.")
# As a pattern, this one would take in every package of that name.
_SECRET_FILES = [pattern for pattern in SECRET_PATTERNS.split() if pattern != "credentials"]
_SUBMODULE = re.compile(r"(?m)^[ \t]*path = (.*\S)")
_CODE = (".py", ".js", ".cjs", ".mjs", ".ts", ".php", ".rb")


def project_masker(repo: Path, settings: Settings | None = None, session: Path | None = None) -> Masker:
    """By default under the project's own settings. `session` is a folder that is kept outside the project."""
    repo = repo.resolve()
    if settings is None:
        settings = Settings()
        with suppress(UsageError):  # A mistake in them should not keep a report from being read.
            settings = load_settings(repo)
    sessions = [file.parent for file in repo.glob(f".debugloop/sessions/*/{stored.FILE}")]
    variables = [*os.environ.items(), ("base_url", settings.base_url)]
    secrets = [
        os.environ.get(settings.api_key_env, ""),
        *_in_variables(((name,), value) for name, value in variables if name != "PWD"),
        *islice(_in_files(repo, settings), SECRETS_IN_FILES),
        *(secret for folder in filter(None, {*sessions, session}) for secret in stored.read(folder)),
    ]
    return Masker(secrets, repo)


def _in_files(repo: Path, settings: Settings) -> Iterator[str]:
    for file, data in _private_files(repo, settings.ignore):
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


def _private_files(project: Path, ignore: Sequence[str]) -> Iterator[tuple[Path, bytes]]:
    """The settings files that git ignores or the model may not see, with their content.

    The likeliest come first, as far as the limits allow. `project` is a resolved path.
    """
    top = top_of(project)
    inner = "".join(f"{part}/" for part in project.relative_to(top).parts)
    hidden = [
        f"/{inner}{each.lstrip('/')}" if "/" in each[:-1] else each for each in ignore if each[:1] != "!"
    ]
    listed = [path for path in _listed(top, [*_SECRET_FILES, *hidden]) if not _is_installed_or_built(path)]
    paths = [path for path in listed if not path.endswith("/") and not os.path.isdir(top / path)]  # noqa: PTH112
    paths += _walked(
        top, sorted(set(listed) - set(paths), key=lambda path: (not _SETTINGS.search(path), path))
    )
    # Libraries look for these in the folders above, and they count even where git cannot be asked.
    near = [file for folder in up_to_top(project) for file in folder.glob("*.env*") if is_dotenv(file.name)]
    paths += [os.path.relpath(file, top) for file in near]

    def rank(path: str) -> tuple[bool, bool, bool, int, str]:
        is_elsewhere = not path.startswith(inner)
        return not is_secret_file(path), not _SETTINGS.search(path), is_elsewhere, path.count("/"), path

    own = set(listed)
    chosen = {path for path in paths if _may_hold_settings(path, path in own)}
    likely = {path for path in chosen if (path in own and not path.endswith(_CODE)) or _SETTINGS.search(path)}
    yield from _read(top, sorted(likely, key=rank), FILE_LIMIT, TOTAL_LIMIT)
    others = sorted(chosen - likely, key=lambda path: (path.count("/"), path))
    yield from _read(top, others, OTHER_FILE_LIMIT, OTHER_TOTAL_LIMIT)


def _read(top: Path, paths: Sequence[str], limit: int, room: int) -> Iterator[tuple[Path, bytes]]:
    for path in paths[:COUNT_LIMIT]:
        with suppress(OSError):
            found = (top / path).stat()
            if stat.S_ISREG(found.st_mode) and found.st_size <= min(limit, room):
                room -= found.st_size
                yield top / path, (top / path).read_bytes()


def _listed(top: Path, patterns: Sequence[str]) -> list[str]:
    """git names an ignored folder without entering it. It does not look into submodules."""
    listed: list[str] = []
    with suppress(GitError), as_repository(top) as options:
        which = ("--cached", "--others", "--ignored", "--directory", "--exclude-standard")
        excluded = (f"--exclude={pattern}" for pattern in (*patterns, *_PACKAGES))
        listed = names(git(top, *options, "ls-files", "-z", *which, *excluded))
    with suppress(OSError):
        for module in _SUBMODULE.findall((top / ".gitmodules").read_text(errors="replace")):
            if top in (top / module).resolve().parents and (top / module / ".git").exists():
                listed += [f"{module}/{path}" for path in _listed(top / module, patterns)]
    return listed


def _is_installed_or_built(path: str) -> bool:
    return any(name in _PACKAGES or _OUTPUT.fullmatch(name) for name in path.split("/"))


def _walked(top: Path, folders: Sequence[str]) -> Iterator[str]:
    """The files in ignored folders, level by level, so that a store of data cannot use up the search."""
    queue, room = deque(folder.rstrip("/") for folder in folders), ENTRIES_IN_ALL
    while queue and room > 0:
        folder = queue.popleft()
        with suppress(OSError), os.scandir(top / folder) as scan:
            found = {entry.name: entry for entry in islice(scan, ENTRIES_PER_FOLDER)}
            room -= len(found) + 10
            if "pyvenv.cfg" in found or "conda-meta" in found:
                continue
            for name, entry in sorted(found.items()):
                if not entry.is_dir(follow_symlinks=False):
                    yield f"{folder}/{name}"
                elif not _is_installed_or_built(name):
                    (queue.appendleft if _SETTINGS.search(name) else queue.append)(f"{folder}/{name}")


def _may_hold_settings(path: str, is_listed: bool) -> bool:
    """Code in an ignored folder is mostly generated, so it counts only where its path says otherwise."""
    name = path.rpartition("/")[2]
    if not (reader_of(name) or is_secret_file(name)) or _EXAMPLES.search(name):
        return False
    return is_listed or not name.endswith(_CODE) or bool(_SETTINGS.search(path))
