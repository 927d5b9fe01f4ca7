"""All that is known about one failing test, in terms of the project's units."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ..domain.ids import parse_id
from ..domain.results import Failure, Frame
from ..domain.traces import CaseTrace, Mark
from ..languages.outline import IDENTIFIER, UNNAMED, Outline, Unit
from ..languages.registry import language_of
from .codebase import REACHABLE_FILES, Codebase, reachable, stem, subjects_of
from .source import find_test, frames_of

STATIC_DEPTH = 4
NAMED_FILES = 3
EARLIER = 0.4
PREPARING = 0.8
"""The weights of what only passing cases ran, and of what ran before a check that held."""

_NAME_PART = re.compile(r"[a-z\d]{3,}")
_INERT = re.compile(
    r"""[\w.]*__(?:doc|author|license)__\b
      | \w+\s*:[^=\n]+$
      | _*[a-z]\w*\s*(?::[^=\n]+)?=\s*(?:None|object\(\))\s*(?:\#.*)?$
      | \w+\s*:\s*[\w.]*TypeAlias\b | type\ \w+(?:\[.*\])?\ =
      | \w+\s*=\s*(?:\w+\.)?(?:TypeVar|TypeVarTuple|ParamSpec|NewType|getLogger)\(
      | \w+\s*=\s*(?:\w+\.)?(?:Union|Optional|Callable)\[
    """,
    re.VERBOSE,
)
"""Statements that decide nothing: types, placeholders and documentation. Only a stack makes them suspects."""


class Clues:
    def __init__(
        self, codebase: Codebase, test: str, failure: Failure, file: str, execution: CaseTrace | None
    ) -> None:
        self.codebase, self.test, self.failure = codebase, test, failure
        self.execution = execution if execution and execution.steps else None
        self._read: dict[str, list[Unit]] = {}
        self.source = find_test(codebase, test, failure, file)
        self._stack = frames_of(codebase, failure)
        self.frames: list[Frame] = [frame for frame in self._stack if self._may_suspect(frame.file)]

    def _may_suspect(self, file: str) -> bool:
        return self.codebase.may_suspect(file) and not self._is_passed_over(file)

    def _is_passed_over(self, file: str) -> bool:
        """Vendored code is no suspect while the project's own is."""
        return self.codebase.is_vendored(file) and self._reaches_own_code

    @cached_property
    def _reaches_own_code(self) -> bool:
        """Whether the test ran any; without a trace, whether it leads to a function of the project's own."""
        codebase = self.codebase
        places = {(frame.file, frame.line) for frame in self._stack} | {mark[:2] for mark in self.weights}
        units = [codebase.unit_at(file, line) for file, line in places if codebase.is_own(file)]
        if not self.execution:
            files = filter(codebase.is_own, reachable(codebase, self._starts, STATIC_DEPTH))
            outlines = filter(None, map(codebase.outline, files))
            units += (unit for outline in outlines for unit in outline.units if unit.kind == "function")
        return any(unit and not codebase.is_test(unit) for unit in units)

    @cached_property
    def _starts(self) -> list[str]:
        """The files that the test is known to have to do with."""
        files = sorted({file for file, _, _ in self.weights})
        files += (frame.file for frame in self._stack if self.codebase.may_suspect(frame.file))
        if (entry := self.failure.entry) and self.codebase.may_suspect(entry.file):
            files.append(entry.file)
        if self.source:
            files += [self.source.outline.file, *subjects_of(self.codebase, self.source.outline)]
        return files

    def unit_at(self, file: str, line: int) -> Unit | None:
        unit = self.codebase.unit_at(file, line)
        return unit if unit and self._is_source(unit) else None

    def _is_source(self, unit: Unit) -> bool:
        return not (self.codebase.is_test(unit) or self._is_passed_over(unit.file))

    @cached_property
    def entry(self) -> Unit | None:
        """Where the test entered the source by a name that is not in its code."""
        frame = self.failure.entry
        return (
            self.unit_at(frame.file, frame.line) if frame and self.codebase.may_suspect(frame.file) else None
        )

    def outline(self, unit: Unit) -> Outline:
        outline = self.codebase.outline(unit.file)
        assert outline
        return outline

    @cached_property
    def marks(self) -> dict[Unit, set[Mark]]:
        """What the test did in each unit that it ran."""
        found = defaultdict(set)
        for mark in self.weights:
            if unit := self.unit_at(mark[0], mark[1]):
                found[unit].add(mark)
        return dict(found)

    @cached_property
    def weights(self) -> dict[Mark, float]:
        """How surely each mark belongs to the failing case, and not to one before it that passed."""
        if not self.execution:
            return {}
        found = {mark: EARLIER for marks in self.execution.passed for mark in marks}
        last = self.execution.steps[-1][0]
        for case, marks in self.execution.steps:
            found |= dict.fromkeys(marks, 1 if case == last else PREPARING)
        return found

    def weight_of(self, unit: Unit) -> float:
        return max(map(self.weights.__getitem__, self.marks.get(unit, ())), default=1)

    @cached_property
    def nearby(self) -> list[Unit]:
        """The units of the files that the test ran, or else may reach through imports."""
        reached = reachable(self.codebase, self._starts, 1 if self.execution else STATIC_DEPTH)
        files = list(filter(self._may_suspect, reached))
        files = files or list(filter(self.codebase.is_own, self.codebase.sources))[:REACHABLE_FILES]
        units = (unit for outline in map(self.codebase.outline, files) if outline for unit in outline.units)
        return list(filter(self._is_source, units))

    @cached_property
    def candidates(self) -> list[Unit]:
        """The units that ran or were read; without a trace, all that are nearby."""
        if not self.execution:
            return [unit for unit in self.nearby if unit.kind != "class" and not self._is_inert(unit)]
        on_stack = (self.unit_at(frame.file, frame.line) for frame in self.frames)
        return sorted(
            {
                *self.marks,
                *self.depths,
                *self.tables,
                *self.absent,
                *self._named_data,
                *filter(None, on_stack),
            }
        )

    @cached_property
    def _members(self) -> dict[Unit, Mark]:
        """The data of the classes that the test used, each with its class's mark."""
        classes = {mark for mark in self.weights if not mark[1]}
        outlines = filter(None, map(self.codebase.outline, sorted({file for file, _, _ in classes})))
        return {
            unit: mark
            for outline in outlines
            for unit in outline.units
            if unit.kind == "statement" and (mark := (unit.file, 0, unit.name.rpartition(".")[0])) in classes
            if self._is_source(unit) and not self._is_inert(unit)
        }

    @cached_property
    def tables(self) -> dict[Unit, Mark]:
        """Those of them that hold many entries. Generic code may read one without naming it."""
        return {unit: mark for unit, mark in self._members.items() if len(unit.lines) > 2}

    @cached_property
    def absent(self) -> dict[Unit, Unit]:
        """The classes in use that left to their base what most of its other heirs do themselves.

        Each comes with one such override.
        """
        classes = [unit for unit in self.nearby if unit.kind == "class"]
        methods = {(unit.file, unit.name): unit for unit in self.nearby if unit.kind == "function"}
        heirs = defaultdict(list)
        for unit in classes:
            header = self.outline(unit).source(unit).partition(f"class {unit.short_name}")[2]
            for base in dict.fromkeys(IDENTIFIER.findall(header)):
                heirs[base].append(unit)
        found: dict[Unit, Unit] = {}
        for ran in sorted(unit for unit in self.marks if unit.kind == "function"):
            family = heirs.get(ran.name.rpartition(".")[0].rpartition(".")[2], [])
            own = {heir: methods.get((heir.file, f"{heir.name}.{ran.short_name}")) for heir in family}
            if (overrides := list(filter(None, own.values()))) and 2 * len(overrides) >= len(family):
                lacking = (heir for heir in family if not own[heir] and self._is_used(heir))
                found |= dict.fromkeys(lacking, overrides[0])
        return found

    @property
    def _named_data(self) -> list[Unit]:
        """The data of the files that the test is named after. A pattern that does not match runs nothing."""
        words = set(_NAME_PART.findall(parse_id(self.test).title.lower() or self.test.lower()))
        files = [f for f in self.codebase.sources if stem(f) in words and self.codebase.may_suspect(f)]
        return [
            unit
            for outline in filter(None, map(self.codebase.outline, files[:NAMED_FILES]))
            for unit in outline.units
            if unit.kind == "statement" and "." not in unit.name and unit.name != UNNAMED
            if self._is_source(unit) and not self._is_inert(unit)
        ]

    def _is_used(self, unit: Unit) -> bool:
        return (unit.file, 0, unit.name) in self.weights

    def constants_at(self, unit: Unit, line: int) -> list[Unit]:
        """The statements at module or class level that this line reads, and those that they are made from."""
        found = self._reads([self.outline(unit).line(line)])
        return found + self._reads(self.outline(constant).source(constant) for constant in found)

    def named_in(self, text: str) -> list[Unit]:
        """The nearby units that this code may refer to; a class stands for its constructor."""
        named = (
            unit for name in dict.fromkeys(IDENTIFIER.findall(text)) for unit in self._by_name.get(name, ())
        )
        # A variable or an argument that is called like a field is not that field.
        return [
            unit
            for unit in named
            if not (unit.kind == "statement" and "." in unit.name and self.outline(unit).is_watchable)
            or f".{unit.short_name}" in text
            or (unit.short_name.isupper())
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Unit]]:
        named = defaultdict(list)
        for unit in self.nearby:
            owner, _, name = unit.name.rpartition(".")
            if unit.kind != "class" and name != UNNAMED and not self._is_inert(unit):
                is_constructor = name in language_of(unit.file).constructors
                named[owner.rpartition(".")[2] if is_constructor else name].append(unit)
                for caller, method in language_of(unit.file).implied_calls:
                    named[caller] += [unit] * (method == name)
        return named

    def _is_inert(self, unit: Unit) -> bool:
        return unit.kind == "statement" and bool(_INERT.match(self.outline(unit).source(unit).strip()))

    @cached_property
    def calls(self) -> dict[Unit | None, set[Unit]]:
        """Who calls or reads whom, None being the test: as seen if it was traced, else as names suggest."""
        calls: dict[Unit | None, set[Unit]] = defaultdict(set)
        calls[None].update(self._reads([] if self.execution else self._helpers))
        if self.execution:
            for file, line, callee_file, callee_line in self.execution.edges:
                if callee := self.unit_at(callee_file, callee_line):
                    calls[self.unit_at(file, line) if file else None].add(callee)
        calls[None].update([self.entry] if self.entry else [])
        calls[None].update(self._reads([self.source.text] if self.source else []))
        queue = list({*self.marks, *calls[None]})
        seen = set(queue)
        for unit in queue:
            code = self.outline(unit).code(unit)
            ran = {line for _, line, _ in self.marks.get(unit, ())}
            calls[unit].update(self._reads(text for line, text in code.items() if not ran or line in ran))
            queue += calls[unit] - seen
            seen |= calls[unit]
        return calls

    @property
    def _helpers(self) -> list[str]:
        """The functions and macros among the test code that the test names."""
        if not self.source:
            return []
        names = set(IDENTIFIER.findall(self.source.text))
        on_stack = (frame.file for frame in frames_of(self.codebase, self.failure))
        files = reachable(self.codebase, [self.source.outline.file, *on_stack], 1)
        return [
            outline.source(unit)
            for outline in filter(None, map(self.codebase.outline, files))
            for unit in outline.units
            if unit.kind == "function" and unit.short_name in names
            if not self.codebase.may_suspect(unit.file) or outline.is_test(unit)
        ]

    def _reads(self, lines: Iterable[str]) -> list[Unit]:
        text = "\n".join(lines)
        if not self.execution:
            return self.named_in(text)
        if text not in self._read:
            data = [unit for unit in self.named_in(text) if unit.kind == "statement"]
            # Of the classes that have a table of one name, only those in use were read.
            used = {unit.short_name for unit in data if unit in self._members}
            self._read[text] = [
                unit
                for unit in data
                if unit in self._members or unit.short_name not in used or unit.name in text
            ]
        return self._read[text]

    @cached_property
    def depths(self) -> dict[Unit, int]:
        """The fewest calls that lead from the test to each unit."""
        depths = dict.fromkeys(self.calls[None], 1)
        queue = list(depths)
        for unit in queue:
            for callee in self.calls[unit] - depths.keys():
                depths[callee] = depths[unit] + 1
                queue.append(callee)
        return depths
