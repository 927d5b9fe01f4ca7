"""The folders outside a project on which it depends by path, as its manifests or its code name them."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError
from ..host.files import MEGABYTE, is_environment, read_bytes
from ..host.git import enclosing_top
from .listing import matches_in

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
_STEP_UP = r"""(\.\./|(\.parent|pardir|dirname\(|['"]\.\.['"]).{0,60}['"])[[:alnum:]_][[:alnum:]_.-]*"""


def path_dependencies(top: Path, files: Collection[str]) -> list[Path]:
    """And theirs in turn. Of one in a repository, all of that, since it may lean on the rest."""
    waiting = [top / path for path in files if _MANIFEST.search(path)]
    seen, found = set[Path](), _named_in_code(top, files)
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


def _named_in_code(top: Path, files: Collection[str]) -> set[Path]:
    """As in `Path(__file__).parents[1] / "common"`. A name that the project has itself means that one."""
    own = {part for path in files for part in path.split("/")[:-1]} | {top.name}
    beside = {each.name for each in top.parent.glob("[!.]*")} - own if top.parent.name else set()
    steps = matches_in(top, _STEP_UP) if beside else ()
    names = beside.intersection(name for step in steps for name in re.findall(r"""['"/]([\w.-]+)""", step))
    paths = (top.parent / name for name in names if not os.path.lexists(top / name))
    return {path for path in paths if os.path.isdir(path) and not is_environment(path)}  # noqa: PTH112


def _named_in(manifest: Path) -> Iterator[Path]:
    with suppress(UsageError, ValueError):
        text = os.fsdecode(read_bytes(manifest, MEGABYTE)) if manifest.is_file() else ""
        for names in _PATH.findall(text):
            path = os.path.normpath(manifest.parent / "".join(names).partition("*")[0])
            if os.access(path, os.R_OK):
                yield Path(path)
