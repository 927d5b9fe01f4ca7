"""The folders outside a project on which it depends by path, as its manifests name them."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..domain.errors import UsageError
from ..host.files import MEGABYTE, read_bytes
from ..host.git import enclosing_top
from .listing import is_environment

MOST = 200

_MANIFEST = re.compile(
    r"(?:^|/)(?:Cargo\.toml|go\.(?:mod|work)|package\.json|pnpm-workspace\.yaml|[jt]sconfig[\w.]*\.json|"
    r"pyproject\.toml|setup\.cfg|(?:tox|pytest)\.ini|requirements[\w.-]*\.txt|conftest\.py|"
    r"pom\.xml|settings\.gradle(?:\.kts)?|CMakeLists\.txt|Gemfile)$"
)
_PATH = re.compile(
    r"""["'](?:file:|link:|portal:)?(\.\./[^"'\n]+)["']|(?<![\w./])(\.\./[\w@./+-]+)|"""
    r"""(?:\bpath *= *["']|["'](?:file|link):(?://)?)(/[^"'\n]+)|(?:=> +|-e +|@ file://)(/\S+)"""
)


def siblings_of(top: Path, files: Iterable[str]) -> list[Path]:
    """And theirs in turn. Of one in a repository, all of that, since it may lean on the rest."""
    waiting = [top / path for path in files if _MANIFEST.search(path)]
    seen, found = set[Path](), set[Path]()
    while waiting and len(seen) < MOST:
        for path in _named_in(waiting.pop()):
            if path in seen or path.is_relative_to(top) or top.is_relative_to(path) or is_environment(path):
                continue
            seen.add(path)
            whole = enclosing_top(path)
            whole = whole if whole and not top.is_relative_to(whole) and whole != Path.home() else path
            found.add(whole)
            waiting += (each for at in {path, whole} for each in at.glob("*") if _MANIFEST.search(each.name))
    return sorted(path for path in found if found.isdisjoint(path.parents))


def _named_in(manifest: Path) -> Iterator[Path]:
    with suppress(UsageError, ValueError):
        text = os.fsdecode(read_bytes(manifest, MEGABYTE)) if manifest.is_file() else ""
        for names in _PATH.findall(text):
            path = os.path.normpath(manifest.parent / "".join(names).partition("*")[0])
            if os.access(path, os.R_OK):
                yield Path(path)
