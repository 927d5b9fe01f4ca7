"""A project's private settings files: those that git ignores, and those that the model may not see."""

import os
import re
import stat
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ...domain.file_names import SECRET_PATTERNS, is_secret_file
from ..files import MEGABYTE
from ..git import GitError, as_repository, git, names, top_of, up_to_top
from .formats import is_dotenv, reader_of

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


def private_files(project: Path, ignore: Sequence[str]) -> Iterator[tuple[Path, bytes]]:
    """With their content, the likeliest first, as far as the limits allow. `project` is a resolved path."""
    top = top_of(project)
    inner = "".join(f"{part}/" for part in project.relative_to(top).parts)
    hidden = [
        f"/{inner}{each.lstrip('/')}" if "/" in each[:-1] else each for each in ignore if each[:1] != "!"
    ]
    listed = [path for path in _listed(top, [*_SECRET_FILES, *hidden]) if not _is_machinery(path)]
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


def _is_machinery(path: str) -> bool:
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
                elif not _is_machinery(name):
                    (queue.appendleft if _SETTINGS.search(name) else queue.append)(f"{folder}/{name}")


def _may_hold_settings(path: str, is_listed: bool) -> bool:
    """Code in an ignored folder is mostly generated, so it counts only where its path says otherwise."""
    name = path.rpartition("/")[2]
    if not (reader_of(name) or is_secret_file(name)) or _EXAMPLES.search(name):
        return False
    return is_listed or not name.endswith(_CODE) or bool(_SETTINGS.search(path))
