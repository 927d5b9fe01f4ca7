"""Which reports are those of one package: its shards, its retries and its runs on other platforms.

A report does not say, so its path and its tests must.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from os.path import abspath, exists
from pathlib import Path
from typing import NamedTuple

from .ids import Identity

_OF_A_RUN = re.compile(
    r"""(?:shard|part|chunk|split|group|batch|slice|node|worker|gw|job|runner|matrix|of|ci|artifacts?
        |run|re|rerun|retry|retries|retried|try|attempt|again|first|second|third|failed|flaky|last|latest|lts
        |linux|ubuntu|debian|alpine|fedora|mac|macos|osx|darwin|win|windows|x|amd|arm|aarch|os
        |py|python|pypy|cp|java|jdk|go|net|netcoreapp|stable|beta|nightly|debug|release|v
        |junit|xunit|nunit|tests?|results?|testresults?|reports?|out|output|build|target)?\d*
      | (?=.*\d)[\da-f]{4,}""",
    re.VERBOSE,
)
_HOLDS_PACKAGES = ("packages", "apps", "services", "libs", "modules", "crates")
_BUILT = ("build", "target")
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "pom.xml", "go.mod", "Cargo.toml")
_FEWEST_SHARED = 3


class Origin(NamedTuple):
    """The steps of a report's path, less what only tells one run from another."""

    steps: tuple[str, ...]
    packages: tuple[str, ...]
    """Those that are plainly the folders of packages."""


def origin_of(report: Path) -> Origin:
    path = Path(abspath(report))  # noqa: PTH100
    steps, packages = [], []
    for folder, inner in zip(reversed(path.parents), path.parts[1:], strict=True):
        own = _own_words(folder.name)
        if folder.parent.name in _HOLDS_PACKAGES or (own and (inner in _BUILT or _has_manifest(folder))):
            packages.append(own := folder.name)
        steps.append(own)
    return Origin(tuple(filter(None, [*steps, _own_words(path.stem)])), tuple(packages))


def packages_of(tests: Mapping[Origin, Collection[Identity]]) -> dict[Origin, Origin]:
    """For each origin the first of its package: whatever they are called, its runs share their tests."""
    leaders = {origin: origin for origin in tests}
    first: dict[tuple[tuple[str, ...], Identity], Origin] = {}
    for origin, own in tests.items() if len(tests) > 1 else ():
        shared = Counter(first.setdefault((origin.packages, test), origin) for test in own)
        del shared[origin]
        for other, count in shared.most_common(1):
            if count >= max(_FEWEST_SHARED, min(len(own), len(tests[other])) / 2):
                leaders[origin] = leaders[other]
    return leaders


def _own_words(name: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)(?<=shard)[-_][a-z]\b", "", name))
    return "-".join(word for word in words if not _OF_A_RUN.fullmatch(word.lower()))


def _has_manifest(folder: Path) -> bool:
    return any(exists(folder / name) for name in _MANIFESTS)  # noqa: PTH110
