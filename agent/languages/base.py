"""The seam between debugloop and the languages of the code that it mends."""

import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, Self

from ..domain.change import Snippet
from ..domain.file_names import module_name
from ..domain.suspects import Suspect
from ..host.refusal import EditRefusedError
from .outline import Outline
from .pieces import examples, first_altered
from .project import Project

INLINE = ""
"""Among the names seen in a file, it says that tests are collected there, perhaps beside their subject."""
ANYTHING = ""
"""Among the names of a module's checks, it says that any use of the module is a use of them."""

_NAMED_MODULE = re.compile(r"\b[A-Z]\w+|\w+(?=::)|(?<=\bmod )\w+")
_CHECKS = re.compile(r"\bassert|\bexpect\(|\b(?:it|test|describe)\(|@Test\b|\b(?:diff|cmp|test) |\[ .* \]")
_STARTS_TESTS = re.compile(r"\b(?:pytest|unittest|tox|jest|vitest|mocha)\b|[ -]test(?:\s|$)")


class Fault(NamedTuple):
    message: str
    line: int


class Code(Protocol):
    """The fenced code of a reply. Each definition has a `name`, and `is_block` unless it is a constant."""

    definitions: list[Any]

    def extend(self, other: Self) -> None: ...


class EditableFile(Protocol):
    """A file that takes the definitions of its own language's `Code`."""

    path: str

    def namesakes(self, new: Any) -> list[Any]: ...
    def has_already(self, new: Any) -> bool: ...
    def is_suspect(self, old: Any) -> bool: ...
    def edited(self, code: Any) -> list[str]: ...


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
    prints_outermost_first: bool = False
    allows_ellipsis: bool = False

    def outline(self, file: str, text: str) -> Outline:
        return Outline(file, text)

    def imports(self, outline: Outline, project: Project) -> Iterable[str]:
        """The project's files that this one uses. Many languages name a file after its class or module."""
        names, suffix = _NAMED_MODULE.findall(outline.text), posixpath.splitext(outline.file)[1]
        return [file for name in dict.fromkeys(names) for file in project.ending_in(name + suffix)[:1]]

    def namesakes(self, stem: str, suffix: str) -> list[str]:
        """The names that a module may have, if a file with this suffix is to use it."""
        return [stem + suffix]

    def programs(self, words: Iterable[str], project: Project) -> dict[str, list[str]]:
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

    def read_code(self, snippet: Snippet, path: str, named: str) -> Code:
        """`path` and `named` are the file and function of the heading, if any. Raises EditRefusedError."""
        raise EditRefusedError("no_whole_functions", path=path)

    def editable(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> EditableFile:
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

    def handles(self, file: str, text: str) -> Collection[str]:
        """Words of which a file that uses this one has at least one."""
        return {(name := module_name(file)), name.replace("-", "_")}

    def halves(self, text: str) -> tuple[str, str]:
        """A file's code and its tests, where each has imports of its own."""
        return text, ""

    def built_for_tests(self, file: str, project: Project) -> Iterable[str]:
        """The files that this one makes a part of the tests alone, by the rules of the language."""
        return ()

    def alters_tests(self, old: Sequence[str], new: Sequence[str], names: Collection[str]) -> int | None:
        """The first line of `old` where an edit changes the tests in it. `names` are `test_part`'s."""
        return first_altered(old, new, examples(old), examples(new))


class PlainText(Language):
    """Code in a language that we cannot parse, and any other text."""

    def __init__(self, *suffixes: str) -> None:
        self.suffixes, self.is_source = suffixes, bool(suffixes)
