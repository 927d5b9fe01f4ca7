"""All that is known about one failing test, in terms of the project's units."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ..runners.results import Failure, Frame
from .codebase import Codebase
from .imports import FILES_LIMIT, reachable, subjects_of
from .outline import IDENTIFIER, UNNAMED, Outline, Unit
from .source import find_test, frames_of
from .trace import Execution, Mark

STATIC_DEPTH = 4


class Clues:
    def __init__(
        self, codebase: Codebase, test: str, failure: Failure, file: str, execution: Execution | None
    ) -> None:
        self.codebase, self.test, self.failure = codebase, test, failure
        self.execution = execution if execution and execution.steps else None
        self.source = find_test(codebase, test, failure, file)
        self.frames: list[Frame] = [f for f in frames_of(codebase, failure) if codebase.may_suspect(f.file)]

    def unit_at(self, file: str, line: int) -> Unit | None:
        outline = self.codebase.outline(file)
        return outline.unit_at(line) if outline else None

    def outline(self, unit: Unit) -> Outline:
        outline = self.codebase.outline(unit.file)
        assert outline
        return outline

    @cached_property
    def marks(self) -> dict[Unit, set[Mark]]:
        """What the test did in each unit that it ran."""
        found = defaultdict(set)
        for mark in {mark for _, marks in self.execution.steps for mark in marks} if self.execution else ():
            if unit := self.unit_at(mark[0], mark[1]):
                found[unit].add(mark)
        return dict(found)

    @cached_property
    def nearby(self) -> list[Unit]:
        """The units of the files that the test ran, or else may reach through imports."""
        files = sorted({unit.file for unit in self.marks}) + [frame.file for frame in self.frames]
        if self.source:
            files += [self.source.outline.file, *subjects_of(self.codebase, self.source.outline)]
        files = list(reachable(self.codebase, files, 1 if self.execution else STATIC_DEPTH))
        files = list(filter(self.codebase.may_suspect, files))
        files = files or list(filter(self.codebase.may_suspect, self.codebase.sources))[:FILES_LIMIT]
        return [unit for outline in map(self.codebase.outline, files) if outline for unit in outline.units]

    @cached_property
    def candidates(self) -> list[Unit]:
        """The units that ran or were read; without a trace, all that are nearby."""
        if not self.execution:
            return [unit for unit in self.nearby if unit.kind != "class"]
        on_stack = (self.unit_at(frame.file, frame.line) for frame in self.frames)
        return sorted({*self.marks, *self.depths, *filter(None, on_stack)})

    def constants_at(self, unit: Unit, line: int) -> list[Unit]:
        """The statements at module or class level that this line reads, and those that they are made from."""
        found = self._reads([self.outline(unit).line(line)])
        return found + self._reads(self.outline(constant).source(constant) for constant in found)

    def named_in(self, text: str) -> list[Unit]:
        """The nearby units that this code may refer to; a class stands for its constructor."""
        return [
            unit for name in dict.fromkeys(IDENTIFIER.findall(text)) for unit in self._by_name.get(name, ())
        ]

    @cached_property
    def _by_name(self) -> dict[str, list[Unit]]:
        named = defaultdict(list)
        for unit in self.nearby:
            owner, _, name = unit.name.rpartition(".")
            if unit.kind != "class" and name != UNNAMED:
                named[owner.rpartition(".")[2] if name in ("__init__", "__new__") else name].append(unit)
        return named

    @cached_property
    def calls(self) -> dict[Unit | None, set[Unit]]:
        """Who calls or reads whom, None being the test: as seen if it was traced, else as names suggest."""
        calls: dict[Unit | None, set[Unit]] = defaultdict(set)
        if self.execution:
            for file, line, callee_file, callee_line in self.execution.edges:
                if callee := self.unit_at(callee_file, callee_line):
                    calls[self.unit_at(file, line) if file else None].add(callee)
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

    def _reads(self, lines: Iterable[str]) -> list[Unit]:
        return [
            unit for unit in self.named_in("\n".join(lines)) if not self.execution or unit.kind == "statement"
        ]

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
