"""A change to the project's files, and the parts of a reply that ask for one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

EDIT_LIMIT = 30


_ELISION = re.compile(
    r"""(?:^|\s)(?:\#|//|/\*|<!--)\s*[(\[]?(?:
        \.\.\.|…
      | (?:the\s)?(?:rest|remainder)\sof\s(?:the\s|your\s|this\s)?
        (?:code|function|method|class|file|impl|logic|body)
      | (?:keep\s(?:the\s)?)?(?:existing|remaining|original|previous|other|your)\s(?:code|logic|impl|methods)
        \w*\W*(?:$|here|goes|remain|stay|unchanged|continue|as\s)
      | (?:(?:code|rest|everything\selse)\s)?(?:(?:is|remains|stays)\s)?
        (?:unchanged|omitted(?:\sfor\sbrevity)?|(?:the\s)?same(?:\sas\s(?:before|above))?|as\sbefore)\W*$
    )|^\s*(?:\.\.\.|…)\s*[A-Za-z(]""",
    re.IGNORECASE | re.VERBOSE,
)


class Hunk(NamedTuple):
    """Lines `old` became lines `new`; both count from 0."""

    old: range
    new: range


@dataclass(frozen=True)
class FileChange:
    path: str
    data: bytes | None
    """What the file becomes; None if it is deleted."""
    patch: bytes
    diff: str
    """For reading: decoded, with plain newlines."""
    added: list[int]
    """The numbers of its new lines."""
    removed: int
    is_generated: bool = False
    """A command wrote it, and nobody would by hand. Its lines do not count."""


@dataclass(frozen=True)
class ChangeSet:
    """Files that are changed, tested and undone as one. A small change has one, then any generated."""

    files: list[FileChange]
    description: str = ""
    plan: str | None = None
    """Why it is a planned change, if it is one."""
    commands: Sequence[str] = ()
    """Those that wrote a part of it."""
    formatters_lines: int = 0
    """How much larger formatting has made it, which does not count."""

    @property
    def handwritten(self) -> list[FileChange]:
        return [file for file in self.files if not file.is_generated]

    @property
    def file(self) -> str:
        return self.files[0].path

    @property
    def patch(self) -> bytes:
        """From the previous tree to this one."""
        return b"".join(file.patch for file in self.files)

    @property
    def diff(self) -> str:
        return "".join(file.diff for file in self.files)

    @property
    def lines_changed(self) -> int:
        return sum(max(len(file.added), file.removed) for file in self.handwritten) - self.formatters_lines

    @property
    def new_lines(self) -> dict[str, list[int]]:
        return {file.path: file.added for file in self.files}


class Heading(NamedTuple):
    """A line that may name a file, as in `src/cart.py` or `src/cart.py::Cart.total`."""

    path: str
    function: str = ""
    certain: bool = False
    """False for what may be prose, and counts only if there is such a file."""


@dataclass
class Snippet:
    """Fenced code."""

    headings: list[Heading]
    lines: list[str]
    language: str = ""


def is_elision(line: str) -> bool:
    """Whether the line has a comment that stands in for code, such as `# ... rest of the function`."""
    return bool(_ELISION.search(line[:500]))
