"""Finding the tests after which another fails, and what they leave behind."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..domain.flaky import AS_USUAL, Conditions, Polluter
from ..domain.results import SuiteRun
from ..domain.text import first_lines, headline, printable
from ..domain.traces import TraceRequest
from ..frameworks.runner import Runner
from ..host.phrases import say
from ..languages.outline import IDENTIFIER, UNNAMED, Outline
from .codebase import Codebase, reachable
from .excerpt import MaskedLines
from .source import find_test

MAX_BISECTION_RUNS = 60
POLLUTERS = 3
CODE_LIMIT = 1500
CALL_DEPTH = 3
FUNCTIONS = 40
FACTS = 6

_CHANGES = (
    r"(?:\[.*\]|\.\w+|\(\))*\s*(?:[-+|*]?=(?![=>])|\+\+|--|"
    r"\.(?i:add|append|clear|delete|extend|fetch_|insert|lock|pop|push|remove|set|store|update|write)\w*\()"
)
_CHANGES_PROCESS = re.compile(
    r"\b(?:environ|process\.env|globalThis|global)" + _CHANGES + r"|(?i:\b(?:set_?env|unset_?env|chdir)\()|"
    r"\b(?:set_var|remove_var|set_current_dir|useFakeTimers|setSystemTime|spyOn|stubEnv|stubGlobal|Object\.assign)\("
)

Line = tuple[str, int]


def run_afresh(runner: Runner, tests: Sequence[str] | None, conditions: Conditions = AS_USUAL) -> SuiteRun:
    """In this order where the runner allows it, and without the files that earlier runs have left."""
    if runner.suite.workspace.written():
        runner.suite.workspace.runs.undo()
    return runner.run(tests, in_order=True, conditions=conditions)


def repeatable(suite: SuiteRun) -> list[str]:
    """In the order in which they ran, less those that would hang or end the process."""
    return [test for test, each in suite.results.items() if each.is_repeatable]


def find_polluters(
    runner: Runner, suite: SuiteRun, victim: str, conditions: Conditions = AS_USUAL
) -> list[str] | None:
    """The victim fails in `suite` and passes alone. None if it turns out to fail by chance."""

    def fails_after(before: list[str]) -> bool:
        return run_afresh(runner, [*before, victim], conditions).failure_of(victim) is not None

    bisection, order, own = Bisection(fails_after), repeatable(suite), suite.results[victim].module
    if victim not in order:
        return []
    earlier, later = order[: order.index(victim)], order[order.index(victim) + 1 :]
    found: list[str] = []
    while len(found) < POLLUTERS:  # Each may be enough by itself, and then all must be mended.
        rest = [test for test in earlier if test not in found]
        near = [test for test in rest if suite.results[test].module == own]
        if not (more := bisection.search(near) or bisection.search(rest if rest != near else [])):
            break
        found = sorted([*found, *more], key=order.index)
    # A later test can pollute too, when its module is imported during collection.
    found = found or bisection.search(later)
    return (
        found if not found or all(fails_after(found) for _ in range(runner.suite.settings.reruns)) else None
    )


@dataclass
class Bisection:
    fails_after: Callable[[list[str]], bool]
    runs_left: int = MAX_BISECTION_RUNS

    def search(self, candidates: list[str]) -> list[str]:
        """The few candidates after which the victim fails; none if they are harmless or the runs ran out."""
        if not candidates or not self.fails_after(candidates):
            return []
        needed = self._narrow([], candidates, [])
        return needed if self.runs_left >= 0 else []

    def _narrow(self, before: list[str], candidates: list[str], after: list[str]) -> list[str]:
        """The victim is known to fail after all three lists together."""
        if len(candidates) == 1 or self.runs_left < 0:
            return candidates
        early, late = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        for half in (late, early):
            self.runs_left -= 1
            if self.fails_after(before + half + after):
                return self._narrow(before, half, after)
        # It takes a test from each half.
        early = self._narrow(before, early, late + after)
        return early + self._narrow(before + early, late, after)


def described(runner: Runner, suite: SuiteRun, polluters: Sequence[str], victim: str) -> list[Polluter]:
    codebase, masker = Codebase(runner.suite.workspace), runner.suite.masker
    masked = MaskedLines(codebase, masker)

    def text_of(lines: Sequence[Line]) -> list[str]:
        return [masked.between(file, line, line) for file, line in lines]

    def own_lines(test: str) -> list[Line]:
        file = suite.results[test].file if test in suite.results else ""
        source = find_test(codebase, test, suite.failure_of(test), file)
        return [(source.outline.file, line) for line in source.lines] if source else []

    read = {*IDENTIFIER.findall(" ".join(text_of(_way(codebase, own_lines(victim)))))}
    found = []
    for test in polluters[:POLLUTERS]:
        own = own_lines(test)
        left = sorted(_left_by(runner, codebase, test, victim), key=lambda fact: -_overlap(fact, read))
        writes = [place for place in _writes(codebase, _way(codebase, own), read) if place not in own]
        found.append(
            Polluter(
                test=test,
                file=own[0][0] if own else "",
                code=printable(first_lines("\n".join(text_of(own)), CODE_LIMIT)),
                left=[headline(printable(masker.mask(fact)), 240) for fact in left[:FACTS]],
                writes=[
                    printable(f"{file}:{line}: {headline(code)}")
                    for (file, line), code in zip(writes[:FACTS], text_of(writes[:FACTS]), strict=True)
                ],
            )
        )
    return found


def _overlap(fact: str, names: set[str]) -> int:
    return len(names.intersection(IDENTIFIER.findall(fact)))


def _left_by(runner: Runner, codebase: Codebase, test: str, victim: str) -> Iterator[str]:
    """Values, where the runner's tracer can see them; and files."""
    workspace, seconds = runner.suite.workspace, runner.suite.settings.trace_seconds
    workspace.runs.undo()
    traced = (
        runner.trace(TraceRequest([], [], codebase.under_test, seconds, leaving=[test])) if seconds else None
    )
    if not (traced and traced.run):
        runner.run([test])
    for name, before, after in traced.left if traced else ():
        yield say("left_value", name=name, before=before or say("unset"), after=after or say("unset"))
    written = workspace.written()
    workspace.runs.undo()
    if written:
        runner.run([victim])  # What both runs write is the runner's own.
        anyway = workspace.written()
        workspace.runs.undo()
        for path in written.keys() - anyway.keys():
            yield say("left_file" if written[path] is not None else "left_no_file", path=path)


def _way(codebase: Codebase, test: list[Line]) -> list[Line]:
    """The test's lines, and those of the functions that it calls, as far as their names tell."""
    outlines = _near(codebase, test)
    functions = [unit for each in outlines for unit in each.units if unit.kind == "function"]
    lines, last, taken = list(test), test, set()
    for _ in range(CALL_DEPTH):
        names = {name for file, line in last for name in IDENTIFIER.findall(_code(codebase, (file, line)))}
        called = [unit for unit in functions if unit.short_name in names and unit not in taken][:FUNCTIONS]
        taken.update(called)
        lines += (last := [(unit.file, line) for unit in called for line in unit.lines])
    return list(dict.fromkeys(lines))


def _writes(codebase: Codebase, way: list[Line], read: set[str]) -> list[Line]:
    """Those that change the process, or a variable that outlives a call and that the victim's code names."""
    units = (unit for each in _near(codebase, way) for unit in each.units)
    shared = {unit.short_name for unit in units if unit.kind == "statement"} & read - {UNNAMED}
    changes = re.compile(rf"\b(?:{'|'.join(map(re.escape, shared))})\b{_CHANGES}") if shared else None
    codes = {place: _code(codebase, place)[:300] for place in way}
    return [
        place
        for place, code in codes.items()
        if _CHANGES_PROCESS.search(code) or (changes and changes.search(code))
    ]


def _near(codebase: Codebase, lines: list[Line]) -> list[Outline]:
    files = reachable(codebase, dict.fromkeys(file for file, _ in lines), 2)
    return list(filter(None, map(codebase.outline, files)))


def _code(codebase: Codebase, place: Line) -> str:
    outline = codebase.outline(place[0])
    return outline.line(place[1]) if outline else ""
