"""The seam between debugloop and the languages of the code that it mends, and the types that cross it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

from ..domain.change import Snippet
from ..domain.file_names import module_name
from ..domain.suspects import Suspect
from ..host.refusal import EditRefusedError
from .functions import Code, EditableFile
from .outline import Outline

INLINE = ""
"""Among the names seen in a file, it says that tests are collected there, perhaps beside their subject."""
ANYTHING = ""
"""Among the names of a module's checks, it says that any use of the module is a use of them."""

_NAMED_MODULE = re.compile(r"\b[A-Z]\w+|\w+(?=::)|(?<=\bmod )\w+")
_CHECKS = re.compile(r"\bassert|\bexpect\(|\b(?:it|test|describe)\(|@Test\b|\b(?:diff|cmp|test) |\[ .* \]")
_STARTS_TESTS = re.compile(r"\b(?:pytest|unittest|tox|jest|vitest|mocha)\b|[ -]test(?:\s|$)")


class ProjectFiles:
    """A project's files, as much of them as it takes to follow an import.

    `text` gives None for a file that cannot be read.
    """

    def __init__(self, files: Iterable[str], text: Callable[[str], str | None]) -> None:
        self.files, self.text = frozenset(files), lru_cache(maxsize=256)(text)
        self.settings: dict[str, dict[str, Any]] = {}
        """The JSON files that imports depend on, each as it was first parsed."""
        self.linked: dict[str, list[str]] | None = None
        """The C and C++ files that define each function, once an import has needed them."""

    def ending_in(self, tail: str) -> list[str]:
        """The files whose last path components are these, shortest first."""
        named = self._by_name.get(tail.rpartition("/")[2], [])
        return [file for file in named if f"/{file}".endswith(f"/{tail}")]

    def inside(self, folder: str) -> list[str]:
        """The files directly in this folder; the project's own is `.`."""
        return self._by_folder.get(folder, [])

    @cached_property
    def _by_folder(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for file in sorted(self.files):
            found[file.rpartition("/")[0] or "."].append(file)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        named = defaultdict(list)
        for file in sorted(self.files, key=lambda file: (len(file), file)):
            named[file.rpartition("/")[2]].append(file)
        return named


class Fault(NamedTuple):
    message: str
    line: int


class Language(Protocol):
    """What is known of one language. The defaults are what can be told of any text."""

    name: str = "text"
    suffixes: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    """Those of a code fence. A language that has none takes no whole functions."""
    constructors: tuple[str, ...] = ()
    """The methods that are called by their class's name."""
    implied_calls: tuple[tuple[str, str], ...] = ()
    """A name in code, and a method that the language calls for it."""
    is_source: bool = True
    is_traced: bool = False
    """Whether its tests run under our plugin, which tells the project's frames and the files read."""
    has_inline_tests: bool = False
    tests_beside_source: bool = False
    """Whether that is where tests usually are."""
    tests_are_programs: bool = False
    """Whether a test may be a whole program, which passes by its exit status."""
    prints_outermost_first: bool = False
    allows_ellipsis: bool = False

    def outline(self, file: str, text: str) -> Outline:
        return Outline(file, text)

    def imports(self, outline: Outline, project: ProjectFiles) -> Iterable[str]:
        """The project's files that this one uses. Many languages name a file after its class or module."""
        names, suffix = _NAMED_MODULE.findall(outline.text), posixpath.splitext(outline.file)[1]
        return [file for name in dict.fromkeys(names) for file in project.ending_in(name + suffix)[:1]]

    def module_files(self, stem: str, suffix: str) -> list[str]:
        """The names that a module may have, if a file with this suffix is to use it."""
        return [stem + suffix]

    def programs(self, words: Iterable[str], project: ProjectFiles) -> dict[str, list[str]]:
        """The files that each of these words would start, as part of a command."""
        return {}

    def faults(self, lines: Sequence[str]) -> list[Fault]:
        return []

    def shadowed(self, path: str, files: Collection[str], test_code: Collection[str]) -> str | None:
        """The module of the runner or of the tests in whose place a new file could be imported."""
        return None

    def defines(self, snippet: Snippet, *, or_declares: bool = False) -> bool:
        """Whether this is a function or class of ours; with `or_declares`, or only imports and constants."""
        return False

    def unfenced_start(self, lines: Sequence[str]) -> int | None:
        """Where code begins in a reply that has no fence."""
        return None

    def read_code(self, snippet: Snippet, path: str, named: str) -> Code[Any]:
        """`path` and `named` are the file and function of the heading, if any. Raises EditRefusedError."""
        raise EditRefusedError("no_whole_functions", path=path)

    def editable(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> EditableFile[Any]:
        raise EditRefusedError("no_whole_functions", path=path)

    def test_part(self, path: str, lines: Sequence[str], seen: set[str]) -> tuple[set[str], bool]:
        """For a file that a run took the tests `seen` from: their part's names, and whether that is all."""
        return set(), True

    def is_test_script(self, text: str) -> bool:
        """Whether a file that a command or report names checks or starts tests, and is not their subject."""
        return bool(_CHECKS.search(text) or _STARTS_TESTS.search(text))

    def checks(self, text: str) -> set[str]:
        """The names of what a module offers to test with; ANYTHING, if it imports a test framework."""
        return set()

    def usage_words(self, file: str, text: str) -> Collection[str]:
        """Words of which a file that uses this one has at least one."""
        return {(name := module_name(file)), name.replace("-", "_")}

    def code_and_tests(self, text: str) -> tuple[str, str]:
        """A file's code and its tests, where each has imports of its own."""
        return text, ""

    def built_for_tests(self, file: str, project: ProjectFiles) -> Iterable[str]:
        """The files that this one makes a part of the tests alone, by the rules of the language."""
        return ()

    def alters_tests(self, old: Sequence[str], new: Sequence[str], names: Collection[str]) -> int | None:
        """The first line of `old` where an edit changes the tests in it. `names` are `test_part`'s."""
        return first_altered(old, new, examples(old), examples(new))


class PlainText(Language):
    """Code in a language that we cannot parse, and any other text."""

    def __init__(self, *suffixes: str) -> None:
        self.suffixes, self.is_source = suffixes, bool(suffixes)


class Piece(NamedTuple):
    """A piece of test code. Layout and comments are no part of its `content`."""

    lines: range
    content: object


def examples(lines: Sequence[str]) -> list[Piece]:
    """The doctests in any text."""
    found: list[tuple[int, list[str]]] = []
    is_open = False
    for number, line in enumerate((line.strip() for line in lines), 1):
        if line.startswith(">>> "):
            found.append((number, []))
        is_open = line.startswith(">>> ") or (is_open and line not in ("", '"""', "'''"))
        if is_open:
            found[-1][1].append(line)
    return [Piece(range(first, first + len(shown)), shown) for first, shown in found]


def first_altered(
    old: Sequence[str], new: Sequence[str], before: Sequence[Piece], after: Sequence[Piece]
) -> int | None:
    """The line of `old`, from 1, where its pieces and those of `new` first differ; None if they never do."""
    was, now = [each.content for each in before], [each.content for each in after]
    if was == now:
        return None
    # If none is lost or added, they have changed places.
    lost = {line for each in before if each.content not in now for line in each.lines}
    added = {line for each in after if each.content not in was for line in each.lines}
    changes = [each for each in SequenceMatcher(None, old, new).get_opcodes() if each[0] != "equal"]
    for _, start, stop, new_start, new_stop in changes:
        if touched := lost.intersection(range(start + 1, stop + 1)):
            return min(touched)
        if not added.isdisjoint(range(new_start + 1, new_stop + 1)):
            return max(1, min(start + 1, len(old)))
    return min(lost or {line for each in before for line in each.lines}, default=1)
