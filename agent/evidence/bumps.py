"""The packages whose versions the project's manifests and lock files have lately changed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ..domain.file_names import Ecosystem, ecosystem_of, is_lock_file
from ..errors import UsageError
from ..frameworks.manifests import Versions, order_of, own_name, versions_in
from ..host.files import read_bytes
from ..workspace.history import MANIFEST_LIMIT, earlier_versions
from .codebase import Codebase
from .imported import ecosystem_for

MANIFESTS = 40


@dataclass
class Bump:
    ecosystem: Ecosystem
    name: str
    old: list[str]
    """What it was lately, oldest first."""
    new: list[str]
    kept: set[str]
    """Other versions of it, which a lock file has held all along."""
    files: list[str] = field(default_factory=list)


def manifests_for(codebase: Codebase, files: Sequence[str]) -> list[str]:
    """Those that say what these source files run with, nearest first. Some may lie above the project."""
    workspace = codebase.workspace
    depth = len(workspace.original.relative_to(workspace.original_top).parts)
    above = [
        "../" * steps + each.name
        for steps in range(1, depth + 1)
        for each in sorted(workspace.original.parents[steps - 1].iterdir())
        if workspace.may_show(each.name)
    ]
    own = [file for file in codebase.files if ecosystem_of(file) and not codebase.is_vendored(file)]
    found = []
    for manifest in (*sorted(own, key=lambda file: (-file.count("/"), file)), *filter(ecosystem_of, above)):
        users = [file for file in files if ecosystem_for(file) == ecosystem_of(manifest)]
        if users and any(file.startswith(_scope(codebase, manifest)) for file in users):
            found.append(manifest)
    return found[:MANIFESTS]


def _scope(codebase: Codebase, manifest: str) -> str:
    """The start of the paths that it holds for. A list in a folder without code is for the one above."""
    if manifest.startswith("../"):
        return ""
    for folder in map(str, PurePosixPath(manifest).parents[:-1]):
        if not manifest.endswith((".txt", ".in")) or any(
            file.endswith(".py") for file in codebase.inside(folder)
        ):
            return f"{folder}/"
    return ""


def present_versions(codebase: Codebase, manifest: str) -> Versions:
    with suppress(UsageError):
        if (path := codebase.workspace.original / manifest).is_file():
            return versions_in(manifest, read_bytes(path, MANIFEST_LIMIT))
    return {}


def bumps_in(codebase: Codebase, manifests: Sequence[str], since: str) -> list[Bump]:
    """Uncommitted, in recent commits, or since that one. A lock file's versions count before a range."""
    found: dict[tuple[Ecosystem, str], Bump] = {}
    earlier = earlier_versions(codebase.workspace.original, manifests, since)
    for manifest in sorted(earlier, key=lambda file: not is_lock_file(file)):
        past = [versions_in(manifest, data) for data in earlier[manifest]]
        for bump in _changed(manifest, past, present_versions(codebase, manifest)):
            found.setdefault((bump.ecosystem, bump.name), bump).files.append(manifest)
    # A lock file holds the project's own packages too, and so changes with each release.
    own = _own_packages(codebase) if found else set()
    return [bump for key, bump in found.items() if key not in own or not all(map(is_lock_file, bump.files))]


def _changed(manifest: str, past: Sequence[Versions], present: Versions) -> Iterator[Bump]:
    ecosystem = ecosystem_of(manifest)
    assert ecosystem
    for name, now in present.items():
        if before := [each[name] for each in past if each.get(name, now) != now]:
            old = [version for each in before for version in sorted(each - now or each, key=order_of)]
            new = sorted(now - before[0] or now, key=order_of)
            yield Bump(
                ecosystem, name, list(dict.fromkeys(old)), new, now.intersection(*before) - {*old, *new}
            )


def _own_packages(codebase: Codebase) -> set[tuple[Ecosystem | None, str]]:
    files = (
        file for name in ("pyproject.toml", "package.json", "Cargo.toml") for file in codebase.ending_in(name)
    )
    return {
        (ecosystem_of(file), own_name(file, codebase.text(file) or ""))
        for file in files
        if not codebase.is_vendored(file)
    }
