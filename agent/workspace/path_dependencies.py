"""What a project needs from outside, as its manifests, its code or a workspace above it name it by path."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import UsageError
from ..host.files import MEGABYTE, is_environment, read_bytes
from ..host.git import enclosing_top
from .listing import is_tool_folder, matches_in

MOST_FOLDERS = 500
_DEPTH = 2
"""How far below the top of a dependency its own members are looked for."""

BUILD_MANIFEST = re.compile(
    r"(?:^|/)(?:Cargo\.toml|\.cargo/config(?:\.toml)?|go\.(?:mod|work)|CMakeLists\.txt)$"
)
"""Their tools follow a path at each build, where the others have installed a link."""
_MANIFEST = re.compile(
    rf"{BUILD_MANIFEST.pattern}|(?:^|/)(?:package\.json|pnpm-workspace\.yaml|\.pnp\.(?:c?js|data\.json)|"
    r"\.yarnrc\.yml|[jt]sconfig[\w.]*\.json|pyproject\.toml|setup\.(?:cfg|py)|(?:tox|pytest)\.ini|"
    r"requirements[\w.-]*\.txt|conftest\.py|pom\.xml|settings\.gradle(?:\.kts)?|[\w-]+\.cmake|Makefile|Gemfile)$"
)
_PATH = re.compile(
    r"""["'](?:file:|link:|portal:)?(?:\./)?(\.\.(?:/[^"'\n]*)?)["']|"""
    r"""(?:(?<![\w./])|(?<=[})]/)|(?<=\s-[IL]))(?:\./)?(\.\.(?:/[\w@./+-]*|(?![\w.])))|"""
    r"""(?:\bpath *= *["']|["'](?:file|link|portal):(?://)?|add_subdirectory\(\s*")(/[^"'\n]+)|"""
    r"""(?:=> +|-e +|@ file://|\buse +|add_subdirectory\(\s*|(?m:^\t(?=\S+$)))(/[^/\s][^\s)]*)"""
)
_WITHIN_ARCHIVE = re.compile(r"(?<=\.zip)/node_modules/.*")
_STEP_UP = r"""(\.\./|(\.parent|pardir|dirname\(|['"]\.\.['"]).{0,60}['"])[[:alnum:]_][[:alnum:]_.-]*"""


class _Root(NamedTuple):
    """The manifest of a workspace, which its tool finds by looking upwards."""

    file: str
    members: str
    """Finds the parts of its text that name them."""
    belongings: str
    """What else of its folder the tool reads."""


_OF_NODE = "package*.json node_modules .pnp.* .yarn .yarnrc* yarn.lock pnpm-*.yaml [jt]sconfig*.json"
_ROOTS = (
    _Root("go.work", r"(?m)^(?!\s*//).*", "go.work* vendor"),
    _Root(
        "Cargo.toml",
        r'\bmembers\s*=\s*\[[^]]*|\bpath\s*=\s*"[^"]*',
        "Cargo.* .cargo/config* rust-toolchain* src build.rs",
    ),
    _Root("package.json", r'"(?:workspaces|packages)"\s*:\s*\[[^]]*', _OF_NODE),
    _Root("pnpm-workspace.yaml", r"(?m)^packages:.*(?:\n[\s#-].*)*", _OF_NODE),
)


def path_dependencies(top: Path, files: Collection[str]) -> list[Path]:
    """Files and folders, and theirs in turn. One of them may hold the project, and some may not be there."""
    homes = {top, *(_home_of(top / path) for path in files if _MANIFEST.search(path))}
    waiting = [*_of_workspace_above(top), *(path for home in homes for path in _named_at(home))]
    waiting += _named_in_code(top, files)
    found, searched = set[Path](), set[Path]()
    while waiting:
        path = waiting.pop()
        if path in found or path.is_relative_to(top) or is_environment(path):
            continue
        found.add(path)
        for folder in {path, whole_of(path, top)} - searched if os.path.isdir(path) else ():  # noqa: PTH112
            if len(searched) < MOST_FOLDERS and path.name != "node_modules":
                searched.add(folder)
                waiting += (each for home in _packages_in(folder, _DEPTH) for each in _named_at(home))
                waiting += _of_workspace_above(folder)
    return sorted(found)


def whole_of(path: Path, top: Path) -> Path:
    """Of a folder in another repository, all of that, since it may lean on the rest."""
    whole = enclosing_top(path)
    return whole if whole and not top.is_relative_to(whole) and whole != Path.home() else path


def is_source(folder: Path, top: Path) -> bool:
    """As opposed to data, or a part of the system."""
    return bool(_manifests_at(folder) or whole_of(folder, top) != folder or os.path.lexists(folder / ".git"))


def _of_workspace_above(top: Path) -> Iterator[Path]:
    """Only what belongs to it: the folder that it lies in may hold all of the user's work."""
    for folder in top.parents:
        for root in _ROOTS:
            words = re.findall(r"[\w@.*/+-]+", " ".join(re.findall(root.members, _text(folder / root.file))))
            members = [each for each in _matching(folder, words) if _manifests_at(each)]
            inner = [each for each in members if not folder.is_relative_to(each)]
            if any(each.is_relative_to(top) or top.is_relative_to(each) for each in inner):
                yield from (*members, *_matching(folder, root.belongings.split()), *_named_at(folder))
                yield from (folder / word for word in words if not _matching(folder, [word]))


def _matching(folder: Path, patterns: Collection[str]) -> list[Path]:
    found = (name for each in set(patterns) for name in glob.glob(each, root_dir=folder))  # noqa: PTH207
    return [Path(os.path.normpath(folder / name)) for name in found]


def _named_in_code(top: Path, files: Collection[str]) -> set[Path]:
    """As in `Path(__file__).parents[1] / "common"`. A name that the project has itself means that one."""
    own = {part for path in files for part in path.split("/")[:-1]} | {top.name}
    beside = {each.name for each in top.parent.glob("[!.]*")} - own if top.parent.name else set()
    steps = matches_in(top, _STEP_UP) if beside else ()
    names = beside.intersection(name for step in steps for name in re.findall(r"""['"/]([\w.-]+)""", step))
    paths = (top.parent / name for name in names if not os.path.lexists(top / name))
    return {path for path in paths if os.path.isdir(path) and not is_environment(path)}  # noqa: PTH112


def _named_at(home: Path) -> Iterator[Path]:
    """By its manifests, those that git ignores too. A folder above counts only as a package of like kind."""
    for manifest in _manifests_at(home):
        kind = manifest.name.replace("go.work", "go.mod")
        for names in set(_PATH.findall(_text(manifest))):
            name = _WITHIN_ARCHIVE.sub("", "".join(names).partition("*")[0])
            path = Path(os.path.normpath(home / name))
            if os.path.lexists(path / kind) or not (home.is_relative_to(path) or "\0" in name):
                yield path


def _home_of(manifest: Path) -> Path:
    """The folder from which its paths start."""
    return manifest.parents[manifest.parent.name == ".cargo"]


def _manifests_at(home: Path) -> list[Path]:
    names = [name for inner in ("", ".cargo/") for name in _names_in(home, inner)]
    return [home / name for name in names if _MANIFEST.search(name)]


def _names_in(folder: Path, inner: str = "") -> list[str]:
    with suppress(OSError):
        return [inner + name for name in os.listdir(folder / inner)]  # noqa: PTH208
    return []


def _packages_in(folder: Path, depth: int) -> Iterator[Path]:
    yield folder
    for inner in folder.glob("[!.]*/") if depth and (depth < _DEPTH or _manifests_at(folder)) else ():
        if not (inner.is_symlink() or is_tool_folder(inner)):
            yield from _packages_in(inner, depth - 1)


def _text(manifest: Path) -> str:
    with suppress(UsageError):
        return os.fsdecode(read_bytes(manifest, 64 * MEGABYTE)) if os.path.isfile(manifest) else ""  # noqa: PTH113
    return ""
