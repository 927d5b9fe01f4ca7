"""How a package bears on a failure, and what a model should then see of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from ..domain.file_names import Ecosystem
from ..domain.results import BUILD_ERROR, Frame, SuiteRun
from ..domain.suspects import Evidence
from ..host.masking import Masker
from ..languages.outline import IDENTIFIER
from .codebase import Codebase, Sources
from .imported import ecosystem_for, imports_in
from .installed import Installed, Package, inside_installation
from .locate import USES, use_row
from .package_api import PackageApi
from .package_use import Name, PackageUse, name_of, provides
from .source import find_test, frames_of
from .symptoms import Symptom

SUSPECTS = 3
NAMES = 6
PIECES = 5
GONE = 4
CALL_LINES = 5
LONGEST_ORDINARY_WORD = 7

_TEST_TOOL = re.compile(
    r"pytest.*|pluggy|hypothesis|syrupy|@?(?:vitest|jest)(?:/.*)?|expect|mocha|chai|ava|.*/testify|.*/go-cmp|"
    r"pretty_assertions|rstest|insta"
)
_MEMBER = re.compile(r"(?:\.|::)([\w$]+)")
_TYPE = re.compile(r"\b[A-Z]\w+")
_IN_A_PATH = r"(?:-packages|node_modules|/mod|/modules|/registry/src/[^/]+)/NAME(?:[/@]|\.py|-\d)"
_AS_A_WORD = r"(?<![\w./@-])NAME(?![\w/-])"
_AS_CODE = (
    r"(?<![\w./@-])NAME(?:\.\w+[.(']|\.[A-Z]|::|[@ ]v?\d+\.\d)"
    r"|(?:module|package|crate|from) ['\"`]NAME['\"`./]"
)

Place = tuple[str, int]


class Tie(IntEnum):
    """How a package bears on a failure, the closest first."""

    STACK = 0
    FAILING_LINE = 1
    ERROR = 2
    SUSPECT = 3


class Failures:
    """What the failing tests show, as far as it may point at a package."""

    def __init__(self, codebase: Codebase, run: SuiteRun, tests: Sequence[str], evidence: Evidence) -> None:
        self.symptoms = [Symptom.of(test, failure) for test in tests if (failure := run.failure_of(test))]
        self.failing: list[Place] = []
        """The statements at which the stacks leave the project, or end."""
        self.suspect: list[Place] = []
        self.stack = [frame for each in self.symptoms for frame in each.failure.frames]
        for each in self.symptoms:
            frames = [at for at in frames_of(codebase, each.failure) if not codebase.is_vendored(at.file)]
            # A compiler's places are so many errors, and no stack.
            for frame in frames if each.failure.type == BUILD_ERROR else frames[-1:]:
                if outline := codebase.outline(frame.file):
                    self.failing += ((frame.file, line) for line in outline.statement_at(frame.line)[:12])
            self.suspect += ((frame.file, frame.line) for frame in frames)
            if source := find_test(codebase, each.test, each.failure, run.results[each.test].file):
                self.suspect += ((source.outline.file, line) for line in source.lines)
        for suspect in evidence.suspects[:SUSPECTS]:
            if 2 * suspect.score >= evidence.suspects[0].score:
                self.suspect += (
                    (suspect.file, at) for at in sorted({*suspect.lines} - suspect.lines_not_run)
                )
        self.files = list(dict.fromkeys(file for file, _ in (*self.failing, *self.suspect)))
        self.imports = {
            (ecosystem_for(at), each.module)
            for at in self.files
            for each in imports_in(at, codebase.text(at) or "")
        }
        self.errors = [each for each in self.symptoms if not each.is_assertion or each.absent_name]
        self.said = "\n".join(f"{each.failure.type} {each.failure.message}" for each in self.errors)
        self.printed = "\n".join(f"{each.failure.message}\n{each.failure.text}" for each in self.symptoms)


@dataclass
class Candidate:
    """A package, beside the failures."""

    ecosystem: Ecosystem
    package: Package
    failures: Failures
    codebase: Codebase
    installed: Installed
    masker: Masker

    @cached_property
    def tie(self) -> Tie | None:
        failures = self.failures
        # Every test uses its tools, and a failed assertion passes through them.
        if _TEST_TOOL.fullmatch(self.package.name) and not failures.errors:
            return None
        if self._frames:
            return Tie.STACK
        if self.is_imported and self._failing_names:
            return Tie.FAILING_LINE
        if self._is_named:
            return Tie.ERROR
        places = failures.suspect if self.is_imported and not _TEST_TOOL.fullmatch(self.package.name) else ()
        return Tie.SUSPECT if any(self._use.in_file(file).uses_at(line) for file, line in places) else None

    @cached_property
    def is_imported(self) -> bool:
        modules = (module for ecosystem, module in self.failures.imports if ecosystem == self.ecosystem)
        return any(provides(self.ecosystem, self.package, module) for module in modules)

    @cached_property
    def _frames(self) -> list[Frame]:
        """Those that lie in it, with their files as its sources name them."""
        folders = {*self.package.places} or {self.package.name, *self.package.modules}
        found = []
        for frame in self.failures.stack:
            file = inside_installation(frame.file)
            file = file.partition("vendor/")[2] if file == frame.file else file
            if any(f"{file}/".startswith(f"{folder}/") for folder in folders):
                found.append(frame.model_copy(update={"file": file}))
        return found

    @property
    def _is_named(self) -> bool:
        """Many packages are called by an ordinary word, which counts only as code would write it."""
        said, printed, own = self.failures.said, self.failures.printed, self.package.name
        if not (names := [each for each in (own, *self.package.modules) if each in said or each in printed]):
            return False
        is_distinct = self.is_imported or not own.isalpha() or len(own) > LONGEST_ORDINARY_WORD
        searches = [(_IN_A_PATH, printed), (_AS_CODE, said), *[(_AS_A_WORD, said)] * is_distinct]
        name = f"(?:{'|'.join(map(re.escape, names))})"
        return any(re.search(pattern.replace("NAME", name), text) for pattern, text in searches)

    @cached_property
    def _api(self) -> PackageApi | None:
        return PackageApi(self._sources, self.package.version, self.masker) if self._sources else None

    @cached_property
    def _sources(self) -> Sources | None:
        return self.installed.sources_of(self.package)

    @cached_property
    def _use(self) -> PackageUse:
        return PackageUse(self.codebase, self.ecosystem, self.package, self._sources)

    @cached_property
    def _failing_names(self) -> list[Name]:
        """What the failing statements take from it. Of a value's methods, those that the package declares."""
        found: list[Name] = []
        is_build_error = any(each.failure.type == BUILD_ERROR for each in self.failures.errors)
        for file, line in self.failures.failing:
            use = self._use.in_file(file)
            found += reversed(use.names_at(line))
            if use.imports and self._api and (is_build_error or self._frames or use.uses_at(line)):
                called = (each for each in self._members(file, line) if f"{each}(" in use.line(line))
                members = filter(self._api.declared.__contains__, called)
                found += [(each,) for each in members if not any(each in name for name in found)]
        return found

    def _members(self, file: str, line: int) -> list[str]:
        return _MEMBER.findall(self._use.in_file(file).line(line))

    @cached_property
    def _names(self) -> list[Name]:
        """All that the failing and the suspect code takes from it, the most telling first."""
        suspect = (
            name for file, line in self.failures.suspect for name in self._use.in_file(file).names_at(line)
        )
        return list(dict.fromkeys([*self._failing_names, *suspect]))[:NAMES]

    @cached_property
    def _types(self) -> list[str]:
        """Those of its own that the errors speak of."""
        words = [word for each in self.failures.errors for word in _TYPE.findall(each.said)]
        return [word for word in dict.fromkeys(words) if self._api and word in self._api.declared]

    @cached_property
    def gone(self) -> dict[str, list[str]]:
        """What an error says is not there, if the code asked it of this package; with the nearest names."""
        if not (api := self._api):
            return {}
        asked = {part for name in self._names for part in name}
        absent = (each.absent_name for each in self.failures.errors if each.absent_name)
        owners = {
            name: name_of(owner)
            for name, owner in absent
            if self._types or asked & {name, *name_of(owner)} or provides(self.ecosystem, self.package, owner)
        }
        found = list(owners)
        # However an error words it, a name that is nowhere in the package is gone.
        wanted = [name[-1] for name in self._failing_names if name not in self._modules]
        wanted += (name for place in self.failures.failing for name in self._members(*place) if self._types)
        said = set(IDENTIFIER.findall(self.failures.said))
        found += (name for name in dict.fromkeys(wanted) if name in said and not api.mentions(name))
        return {
            name: api.nearest(name, self._definition(owners.get(name, ())))
            for name in [*dict.fromkeys(found)][:GONE]
        }

    def _definition(self, name: Name) -> str:
        """Of `Version.parse.cache`, the last part that the package has."""
        api, likely = self._api, {frame.file for frame in self._frames}
        starts = (name[:end] for end in range(len(name), 0, -1) if name[:end] not in self._modules)
        return next(filter(None, (api.definition(start, likely) for start in starts)), "") if api else ""

    @cached_property
    def _modules(self) -> set[Name]:
        return set(map(name_of, self.package.modules))

    def pieces(self) -> list[str]:
        """What the code calls, where the error arose, and what the release notes say of what is gone."""
        if not (api := self._api):
            return []
        called = [self._definition(name) for name in self._names]
        failing = min(2, len(self._failing_names))
        found = [
            *map(api.release_notes, self.gone),
            *called[:failing],
            *(api.at(frame.file, frame.line) for frame in (*self._frames[:1], *self._frames[-1:])),
            *(self._definition((name,)) for name in self._types[:1]),
            *(self._definition((near[0],)) for near in self.gone.values() if near),
            *called[failing:],
        ]
        if self.ecosystem == "node" and (self.failures.errors or not any(found)):
            itself = name_of(self.package.name)[-1:] if self._modules.intersection(self._names) else ()
            found[:0] = [api.exports(self.package.name), api.definition(itself) if itself else ""]
        by_place = {piece.partition("\n")[0]: piece for piece in found if piece}
        return list(by_place.values())[:PIECES]

    def uses(self) -> list[str]:
        """Those of the names that fail come first, with the further lines of a call."""
        failing = {*(name[-1] for name in self._failing_names or self._names), *self.gone}
        rows = []
        for file in self._use.files()[:USES]:
            use, left = self._use.in_file(file), 0
            for number, line in enumerate(self.masker.mask("\n".join(use.lines)).split("\n"), 1):
                names = [name[-1] for name in use.names_at(number)]
                is_failing = not failing.isdisjoint([*self._members(file, number), *names])
                if names or is_failing or left:
                    rows.append((not (is_failing or left), use_row(file, number, line)))
                left = 0 if line.lstrip().startswith((")", "}")) else max(0, left - 1)
                left = CALL_LINES if is_failing and line.endswith(("(", "({")) else left
        return [row for _, row in sorted(rows, key=lambda row: row[0])[:USES]]
