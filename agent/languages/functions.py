"""The whole-function edit: putting the definitions of a reply in the places of a file's own.

The steps and the refusals are here. Each language's `functions.py` says what they mean in its syntax.
"""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from ..domain.change import EDIT_LIMIT
from ..domain.lines import indent_of, step_of
from ..domain.suspects import Suspect
from ..domain.text import headline
from ..host.refusal import EditRefusedError


class Definition(Protocol):
    @property
    def name(self) -> str:
        """Qualified, as in `Cart.total`."""

    @property
    def line(self) -> int: ...

    @property
    def is_block(self) -> bool:
        """Whether it is a function or a class, and not a constant."""

    def repeats(self, old: Self) -> bool:
        """Whether this is `old` again, but for layout, comments and what a reply may leave out."""


D = TypeVar("D", bound=Definition)


@dataclass
class Code(Generic[D]):
    """The fenced code of a reply. Its imports and other statements are nodes of the language's parser."""

    definitions: list[D] = field(default_factory=list)
    """Functions, and constants at the level of the file or of a class; nothing nested in a function."""
    classes: list[D] = field(default_factory=list)
    imports: list[Any] = field(default_factory=list)
    statements: list[Any] = field(default_factory=list)

    def extend(self, other: Self) -> None:
        self.definitions += other.definitions
        self.classes += other.classes
        self.imports += other.imports
        self.statements += other.statements


class Splice(NamedTuple):
    """What takes the place of a range of the file, in lines or in bytes."""

    start: int
    stop: int
    text: list[str] | bytes


class EditableFile(ABC, Generic[D]):
    """A file that takes the definitions of its own language's `Code`."""

    def __init__(self, path: str, lines: list[str], suspects: Sequence[Suspect]) -> None:
        self.path, self.lines = path, lines
        self.suspects = [suspect for suspect in suspects if suspect.file == path]
        self.step = step_of(lines) or "    "

    def edited(self, code: Code[D]) -> list[str]:
        """The file's lines with the code merged in. Raises EditRefusedError if that is ambiguous."""
        fresh = [new for new in code.definitions if not self.has_already(new)]
        pairs = [(old, new) for new in fresh if (old := self._counterpart(new))]
        replaced, rewritten = [old for old, _ in pairs], [new for _, new in pairs]
        added = self._additions(self._unknown(code, fresh), rewritten)
        self._refuse_other_changes(code)
        splices = [self._insertion(new, replaced) for new in added]
        for old, new in pairs:
            splice = self._replacement(old, new)
            if any(at != splice and at.start < splice.stop and splice.start < at.stop for at in splices):
                raise EditRefusedError("function_twice", name=old.name)
            splices += [splice] * (splice not in splices)
        return self._with_changes(splices, code.imports, rewritten + added)

    def has_already(self, new: D) -> bool:
        return any(map(new.repeats, self.namesakes(new)))

    @abstractmethod
    def namesakes(self, new: D) -> list[D]:
        """The file's definitions that this one may be meant to replace."""

    @abstractmethod
    def is_suspect(self, old: D) -> bool: ...

    def _counterpart(self, new: D) -> D | None:
        found = self._likeliest(self.namesakes(new), new)
        if len(found) > 1:
            places = ", ".join(f"{old.name} (line {old.line})" for old in found[:6])
            raise EditRefusedError("function_ambiguous", name=new.name, path=self.path, places=places)
        return found[0] if found else None

    def _unknown(self, code: Code[D], fresh: list[D]) -> list[D]:
        return [new for new in fresh if not self.namesakes(new)]

    def _additions(self, unknown: list[D], rewritten: list[D]) -> list[D]:
        """What is new to the file, without the tests and examples that nothing changed refers to."""
        unknown = [new for new in unknown if not new.name.lower().startswith("test")]
        if len(unknown) > EDIT_LIMIT:
            raise EditRefusedError("too_many_names", edit_limit=EDIT_LIMIT)
        added = [new for new in unknown if new.is_block and not rewritten]
        while wanted := self._wanted([new for new in unknown if new not in added], rewritten + added):
            added += wanted
        return [new for new in unknown if new in added]

    def _refuse_other_changes(self, code: Code[D]) -> None:
        """Only definitions can be placed. A statement that merely tries them out is dropped."""
        for new in code.classes:
            if (found := self.namesakes(new)) and not any(self._keeps_bases(old, new) for old in found):
                raise EditRefusedError("changes_bases", name=new.name)
        for statement in self._new_statements(code):
            raise EditRefusedError("outside_function", code=headline(statement))

    @abstractmethod
    def _likeliest(self, namesakes: list[D], new: D) -> list[D]: ...

    @abstractmethod
    def _wanted(self, candidates: list[D], changed: list[D]) -> list[D]:
        """Those of the new definitions that the changed ones, or the file, have a use for."""

    @abstractmethod
    def _keeps_bases(self, old: D, new: D) -> bool: ...

    @abstractmethod
    def _new_statements(self, code: Code[D]) -> Iterator[str]:
        """Those that the file lacks, and that are no example of the use of the definitions."""

    @abstractmethod
    def _insertion(self, new: D, replaced: list[D]) -> Splice: ...

    @abstractmethod
    def _replacement(self, old: D, new: D) -> Splice: ...

    @abstractmethod
    def _with_changes(self, splices: list[Splice], imports: list[Any], changed: list[D]) -> list[str]:
        """The lines with the splices, and with each import that the changed definitions use and lack.

        With nothing else changed, an import is itself the fix, for a name that the file uses.
        """


def narrowed(found: list[D], *tests: Callable[[D], object]) -> list[D]:
    """Those that pass each test in turn. A test that none passes is skipped."""
    for test in tests:
        found = list(filter(test, found)) or found
    return found


def splice_into(content: MutableSequence[Any], splices: list[Splice]) -> None:
    # From the end, so that no place moves. Of two at one place, the earlier ends up first.
    for start, stop, text in sorted(splices, key=lambda splice: splice[:2])[::-1]:
        content[start:stop] = text


def with_old_layout(old: list[str], new: list[str], comment: str) -> list[str]:
    """`new`, but as `old` has it wherever they differ only in spacing, quotes or comments."""
    before, after = _with_comments(old, comment), _with_comments(new, comment)
    old_keys, new_keys = ([_code_key(group[-1], comment) for group in groups] for groups in (before, after))
    lines: list[str] = []
    matcher = difflib.SequenceMatcher(None, old_keys, new_keys, autojunk=False)
    for kind, start, stop, new_start, new_stop in matcher.get_opcodes():
        groups = before[start:stop] if kind == "equal" else after[new_start:new_stop]
        if kind == "replace" and len(groups[0]) == 1:
            lines += before[start][:-1]
        lines += (line for group in groups for line in group)
    return lines[:-1]


def _with_comments(lines: list[str], comment: str) -> list[list[str]]:
    """Each line of code, after the blank and comment lines above it. An empty line ends the list."""
    groups: list[list[str]] = [[]]
    for line in lines:
        groups[-1].append(line)
        if line.strip() and not line.strip().startswith(comment):
            groups.append([])
    groups[-1].append("")
    return groups


def _code_key(line: str, comment: str) -> str:
    quoted, quote, rest = line.replace('"', "'").rpartition("'")
    return indent_of(line) + "".join((quoted + quote + rest.partition(f" {comment}")[0]).split())
