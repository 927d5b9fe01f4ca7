"""Where a project's source uses one package, and which of its names."""

import re
from collections.abc import Iterator
from functools import cached_property

from ..domain.file_names import Ecosystem
from ..domain.lines import is_comment
from .codebase import Codebase, Sources
from .imported import Import, ecosystem_for, imports_in
from .installed import Package
from .searching import holding

LONGEST_LINE = 1000

Name = tuple[str, ...]
"""The parts of a dotted name, from the module on."""

_MEMBERS = r"((?:(?:\??\.|::)[\w$]+)*)"
_ASSIGNED = re.compile(r"([\w$]+)(?:, *\w+)*(?: *:[^=\n]{1,80})? *:?=(?![=>])")
_GO_PACKAGE = re.compile(r"(?m)^package (\w+)")
_WORD = re.compile(r"[\w$]+")


def name_of(module: str) -> Name:
    return tuple(_WORD.findall(module))


def provides(ecosystem: Ecosystem, package: Package, module: str) -> bool:
    """Whether a module, as an import writes it, is one of the package's."""
    separator = "." if ecosystem == "python" else "/"
    return any(f"{module}{separator}".startswith(f"{each}{separator}") for each in package.modules)


class FileUse:
    """One file's use of a package."""

    def __init__(self, text: str, imports: list[Import]) -> None:
        self.lines, self.imports = text.split("\n"), imports

    def names_at(self, number: int) -> list[Name]:
        """The package's names that this line imports or mentions."""
        line = self.line(number)
        imported = [each for each in self.imports if each.line == number and (each.names or not each.local)]
        found = [_full_name(each) for each in imported]
        for local, members in self._mention.findall(line) if self._bound and not imported else ():
            found.append((*_full_name(self._bound[local]), *_WORD.findall(members)))
        return found

    def uses_at(self, number: int) -> bool:
        """Whether the line mentions the package, or a variable that was made from it."""
        return bool(self.names_at(number)) or not self._made.isdisjoint(_WORD.findall(self.line(number)))

    @cached_property
    def used_lines(self) -> list[int]:
        return [number for number in range(1, len(self.lines) + 1) if self.names_at(number)]

    def line(self, number: int) -> str:
        """Empty for a comment."""
        line = "".join(self.lines[number - 1 : number])[:LONGEST_LINE]
        return "" if is_comment(line) and not line.lstrip().startswith("#[") else line

    @cached_property
    def _bound(self) -> dict[str, Import]:
        return {each.local: each for each in self.imports if each.local not in ("", "*", "_")}

    @cached_property
    def _mention(self) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self._bound, key=len, reverse=True)))
        return re.compile(rf"""(?<![\w$.'"/-])({names})(?![\w$]){_MEMBERS}""")

    @cached_property
    def _made(self) -> set[str]:
        """Only fields, and variables of the module: those of a function mean nothing in another."""
        lines = (self.line(number) for number in self.used_lines)
        shared = (line for line in lines if not line[:1].isspace() or re.match(r"\s*(?:self|this)\.", line))
        return {found[1] for line in shared if (found := _ASSIGNED.search(line))}


def _full_name(found: Import) -> Name:
    parts = name_of(found.module)
    # In Python, `module` ends with the imported name already.
    return parts if "." in found.module and parts[-1:] == found.names else (*parts, *found.names)


class PackageUse:
    def __init__(
        self, codebase: Codebase, ecosystem: Ecosystem, package: Package, sources: Sources | None
    ) -> None:
        self._codebase, self._ecosystem, self._package, self._sources = codebase, ecosystem, package, sources
        self._files: dict[str, FileUse] = {}

    def in_file(self, file: str) -> FileUse:
        if file not in self._files:
            text = self._codebase.text(file) or "" if ecosystem_for(file) == self._ecosystem else ""
            ours = (
                each
                for each in imports_in(file, text)
                if provides(self._ecosystem, self._package, each.module)
            )
            self._files[file] = FileUse(text, [named for each in ours for named in self._named(each)])
        return self._files[file]

    def files(self) -> list[str]:
        """Those that import it: the code under test, then the tests."""
        codebase, starts = self._codebase, {module.partition(".")[0] for module in self._package.modules}
        own = [
            at
            for at in codebase.files
            if ecosystem_for(at) == self._ecosystem and not codebase.is_vendored(at)
        ]
        words = self._package.modules if self._ecosystem == "go" else starts
        likely = holding(codebase, own, lambda text: max(map(text.find, words), default=-1))
        return [file for file in likely if self.in_file(file).imports]

    def _named(self, found: Import) -> Iterator[Import]:
        """Go calls a package what its own files call it, which its path only suggests."""
        if self._ecosystem != "go" or found.local:
            yield found
            return
        files = self._sources.inside(found.module) if self._sources else []
        texts = (
            self._sources.text(at) or "" for at in files[:5] if self._sources and not at.endswith("_test.go")
        )
        names = {name for text in texts for name in _GO_PACKAGE.findall(text)[:1]} - {"main"}
        guesses = _WORD.findall(re.sub(r"[/.]v\d+$", "", found.module).rpartition("/")[2])
        yield from (found._replace(local=name) for name in ("", *(names or {*guesses} - {"go"})))
