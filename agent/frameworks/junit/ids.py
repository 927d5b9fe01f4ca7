"""Which entries of JUnit reports are one test, and ids that tell the others apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import count
from os.path import abspath, exists
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

SCRIPT = re.compile(r"\S*[\\/.][^\n]{0,500}\.[cm]?[jt]sx?|[\w-]+\.[cm]?[jt]sx?")

_BROWSER = re.compile(r"(?i)[a-z _-]{0,30}(?:chrom|firefox|webkit|safari|edge\b)[a-z _-]{0,30}")
_FOLDERS_OF_A_MACHINE = re.compile(r"^(?:[A-Za-z]:)?/.*/")
_ADDED = re.compile(r"(?: \[in .*\])?(?: \(\d+\))?$")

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


class Identity(NamedTuple):
    """Equal for the same test in any run, on any machine."""

    name: str
    place: tuple[str, ...]
    """Its project, suites and file."""
    number: int = 1
    """Among the tests of this name and place."""
    whole_suite: bool = False


def place_of(suites: Sequence[Element], file: str) -> tuple[str, ...]:
    names = (suite.get("name", "") for suite in suites if suite.tag == "testsuite")
    parts = (_FOLDERS_OF_A_MACHINE.sub("", part.replace("\\", "/")) for part in (*names, file))
    return tuple(dict.fromkeys(filter(None, (project_of(suites), *parts))))


def project_of(suites: Sequence[Element]) -> str:
    """Playwright writes the project as `hostname`, where other runners write the machine's name."""
    root, host = suites[0], suites[-1].get("hostname", "")
    # Vitest names suites after their files too, but its root has a name and no id.
    is_playwright = SCRIPT.fullmatch(suites[-1].get("name", "")) and (
        "id" in root.attrib or not root.get("name")
    )
    return host if is_playwright or _BROWSER.fullmatch(host) else ""


def ids_of(tests: Collection[Identity]) -> dict[Identity, str]:
    """A test's name, followed by as much of its place as tells it from others of that name, or a number."""
    if len({test.name for test in tests}) == len(tests):
        return {test: test.name for test in tests}
    places: dict[tuple[str, bool], set[tuple[str, ...]]] = defaultdict(set)
    for test in tests:
        places[test.name, test.whole_suite].add(test.place)
    shared = {name: set.intersection(*map(set, each)) for name, each in places.items() if len(each) > 1}
    ids: dict[str, Identity] = {}
    # A suite is an entry only when it fails, so it must not take the id of a test.
    for test in sorted(tests, key=lambda test: (test.whole_suite, test.number)):
        common = shared.get((test.name, test.whole_suite), test.place)
        own = ", ".join(part for part in test.place if part not in common)
        name = f"{test.name} [in {own}]" if own else test.name
        numbered = (f"{name} ({number})" if number > 1 else name for number in count(test.number))
        ids[next(each for each in numbered if each not in ids)] = test
    return {test: name for name, test in ids.items()}


def as_the_runner_names_it(test: str) -> str:
    """Without what `ids_of` adds."""
    return _ADDED.sub("", test)


class Origin(NamedTuple):
    """The steps of a report's path, less what only tells one run from another.

    A package's shards, retries and runs on other platforms hold the same tests. A report does not say whose
    it is, so its path and its tests must.
    """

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
        for other, number in shared.most_common(1):
            if number >= max(_FEWEST_SHARED, min(len(own), len(tests[other])) / 2):
                leaders[origin] = leaders[other]
    return leaders


def _own_words(name: str) -> str:
    words = re.findall(r"[^\W_]+", re.sub(r"(?i)(?<=shard)[-_][a-z]\b", "", name))
    return "-".join(word for word in words if not _OF_A_RUN.fullmatch(word.lower()))


def _has_manifest(folder: Path) -> bool:
    return any(exists(folder / name) for name in _MANIFESTS)  # noqa: PTH110
