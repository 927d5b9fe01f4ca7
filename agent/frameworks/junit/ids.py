"""Which entries of JUnit reports are one test, and ids that tell the others apart."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import count
from typing import NamedTuple
from xml.etree.ElementTree import Element

SCRIPT = re.compile(r"\S*[\\/.][^\n]{0,500}\.[cm]?[jt]sx?|[\w-]+\.[cm]?[jt]sx?")

_BROWSER = re.compile(r"(?i)[a-z _-]{0,30}(?:chrom|firefox|webkit|safari|edge\b)[a-z _-]{0,30}")
_FOLDERS_OF_A_MACHINE = re.compile(r"^(?:[A-Za-z]:)?/.*/")
_ADDED = re.compile(r"(?: \[in .*\])?(?: \(\d+\))?$")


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
