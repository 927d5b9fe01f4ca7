"""Finding a failing test in its file, and the project's frames in its failure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from ..domain.file_names import is_test_file
from ..domain.ids import parse_id
from ..domain.results import Failure, Frame
from ..languages.outline import WINDOW_LINES, Outline, Unit
from ..languages.registry import language_of
from ..workspace.copy import Workspace
from .codebase import Codebase, stem

_WORD = re.compile(r"[\w-]+")
_PRINTED_FRAME = re.compile(
    r'File "(?P<python>[^"\n]{1,300})", line (?P<number>\d{1,7})'
    r"|(?<![\w./@-])(?P<other>[\w./@-]{1,300}\.\w{1,6}):(?P<line>\d{1,7})"
)
# A logger or a warning says where it was called, which is no part of the failure's stack.
_LOG_RECORD = re.compile(
    r"\W{0,9}(?:E +)?(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|(?:TRACE|DEBUG|INFO|WARN|WARNING|CRITICAL)\b)|"
    r"ERROR[ :]+[\w.]+:[\w.]+:\d|.{0,300}:\d+: \w*Warning: "
)
_SECTION = re.compile(r"-+ Captured (\w+)")
_STACK_LINE = re.compile(r'\s*(?:File "|at |\S+:\d+: in )|\t|.{0,200}panicked at')
_SET_UP = ("setUpClass", "setUpTestData", "setUp", "asyncSetUp", "setup_class", "setup_method")


@dataclass(frozen=True)
class CaseSource:
    """Where a test is written."""

    outline: Outline
    lines: range
    failing_line: int | None

    @property
    def text(self) -> str:
        return "\n".join(map(self.outline.line, self.lines))

    @property
    def failing_lines(self) -> range:
        return self.outline.statement_at(self.failing_line) if self.failing_line else range(0)

    @property
    def set_up(self) -> list[Unit]:
        """The methods that prepare the test: its class's, else those of a base in the same file."""
        test = self.outline.unit_at(self.lines[0])
        owner = test.name.rpartition(".")[0] if test else ""
        units = {unit.name: unit for unit in self.outline.units}
        for each in _WORD.findall(self.outline.source(units[owner])) if owner in units else ():
            if found := [units[name] for method in _SET_UP if (name := f"{each}.{method}") in units]:
                return found
        return []


def source_of_test(workspace: Workspace, test: str, failure: Failure | None) -> str:
    """With its decorators and the data in its file that it names, unmasked; empty if it cannot be found."""
    if not (found := find_test(Codebase(workspace), test, failure)):
        return ""
    outline, words = found.outline, set(_WORD.findall(found.text))
    named = (unit for unit in outline.units if unit.name in words and found.lines[0] not in unit.lines)
    data = [unit for unit in named if workspace.is_test(outline.file) or outline.is_test(unit)]
    return "\n".join([found.text, *map(outline.source, [*data, *found.set_up])])


def find_test(codebase: Codebase, test: str, failure: Failure | None, file: str = "") -> CaseSource | None:
    frames = frames_of(codebase, failure) if failure else []
    named = [
        codebase.resolve(path) for path in (re.split("::| - ", test)[0], parse_id(test).module, file) if path
    ]
    in_stack = [frame.file for frame in frames if _is_in_test(codebase, frame)]
    by_name = fallback = None
    for outline in filter(None, map(codebase.outline, filter(None, chain(named, in_stack)))):
        stops = [frame.line for frame in frames if frame.file == outline.file]
        if lines := _lines_by_name(outline, test, stops):
            found = CaseSource(outline, lines, next((line for line in stops if line in lines), None))
            if found.failing_line:
                return found
            by_name = by_name or (found if outline.file in named else None)
        fallback = fallback or _around(outline, test, stops)
    # Once the report has named the test's file, a test of that name in any other is not the one.
    is_placed = any(path and is_test_file(path) for path in named)
    return by_name or (None if is_placed else _guess(codebase, test, frames)) or fallback


def _guess(codebase: Codebase, test: str, frames: list[Frame]) -> CaseSource | None:
    """None if the id fits tests in several files equally well."""
    parts, found = set(_WORD.findall(test)), []
    for outline in filter(None, map(codebase.outline, dict.fromkeys(_guesses(codebase, test)))):
        if lines := _lines_by_name(outline, test, [f.line for f in frames if f.file == outline.file]):
            unit = outline.unit_at(lines[0])
            fit = len(parts & {*_WORD.findall(f"{outline.file.rpartition('.')[0]} {unit and unit.name}")})
            is_named = stem(outline.file) in parts
            found.append(
                ((bool(unit and outline.is_test(unit)), fit, is_named), CaseSource(outline, lines, None))
            )
    best = [source for fit, source in found if fit == max(fit for fit, _ in found)]
    return best[0] if len(best) == 1 else None


def frames_of(codebase: Codebase, failure: Failure) -> list[Frame]:
    """The frames in visible files, outermost first, those that a subprocess or a cause printed included."""
    frames = [
        frame.model_copy(update={"file": file})
        for frame in failure.frames
        if (file := codebase.resolve(frame.file)) and (frame.in_project or not language_of(file).is_traced)
    ]
    if all(_is_in_test(codebase, frame) for frame in frames) or failure.kind == "collection":
        known = {(frame.file, frame.line) for frame in frames}
        frames += [frame for frame in _printed(codebase, failure) if (frame.file, frame.line) not in known]
    return frames


def _is_in_test(codebase: Codebase, frame: Frame) -> bool:
    if is_test_file(frame.file):
        return True
    outline = codebase.outline(frame.file)
    return bool(outline and (unit := outline.unit_at(frame.line)) and outline.is_test(unit))


def _printed(codebase: Codebase, failure: Failure) -> list[Frame]:
    inward: dict[tuple[str, int], None] = {}
    outward: dict[tuple[str, int], None] = {}
    for found in _PRINTED_FRAME.finditer(f"{_without_logs(failure.text)}\n{_without_logs(failure.message)}"):
        path = (found["python"] or found["other"]).removeprefix("//")
        if file := codebase.resolve(path.removeprefix(f"{codebase.workspace.original}/")):
            places = inward if language_of(file).prints_outermost_first else outward
            places[file, int(found["number"] or found["line"])] = None
    return [Frame(file=file, line=line) for file, line in (*inward, *reversed(outward))]


def _without_logs(text: str) -> str:
    """Of what a test printed only stack traces stay, and nothing of what it logged."""
    kept, section = [], ""
    for line in text.split("\n"):
        if heading := _SECTION.match(line):
            section = heading[1].lower()
        elif section != "log" and not _LOG_RECORD.match(line) and (not section or _STACK_LINE.match(line)):
            kept.append(line)
    return "\n".join(kept)


def _guesses(codebase: Codebase, test: str) -> Iterator[str]:
    """For reports that name no file: those that the id's parts name, then those that hold the test's name."""
    if codebase.resolve(parse_id(test).module):
        return
    parts, first = _WORD.findall(test), _WORD.findall(parse_id(test).module)
    tests = [file for file in codebase.sources if is_test_file(file) or language_of(file).tests_beside_source]
    is_path = test.count("::") > 1 and all(part.isidentifier() for part in test.split("::"))
    tests.sort(key=lambda file: -len({*_WORD.findall(file.rpartition(".")[0])} & {*parts}))
    tests.sort(key=lambda file: is_path and not language_of(file).tests_beside_source)
    title = _short_name(test) if parse_id(test).is_module else re.split(r"::| > ", test)[-1].partition("/")[0]
    holding = (file for file in tests[:500] if title in (codebase.text(file) or ""))
    # In a path of modules, the first is as likely to be the test's crate or parent as its file.
    yield from [file for file in tests if stem(file) in first and not is_path][:5]
    yield from islice(holding, 5)


def _short_name(name: str) -> str:
    return re.split(r"[(/]", name)[0].strip().rpartition(".")[2]


def _lines_by_name(outline: Outline, test: str, stops: list[int]) -> range | None:
    name = (parse_id(test).name or "").replace("::", ".") or test
    units = [
        unit for unit in outline.units if unit.kind == "function" and unit.short_name == _short_name(name)
    ]
    titled = outline.titled_test(test, stops)
    dotted = "." + test.replace("::", ".")

    def fit(unit: Unit) -> tuple[bool, ...]:
        has_stop = any(stop in unit.lines for stop in stops)
        return outline.is_test(unit), has_stop, unit.name == name, dotted.endswith(f".{unit.name}")

    if not units:
        return titled
    best = max(units, key=fit)
    if not titled and "." in best.name and len(units) > 1 and not any(fit(best)[1:]):
        return None  # Each is another class's, and any of them may be the one that it inherits.
    lines = best.lines
    # A subtest is shown with the table and the setup around it, unless that is long. A title may
    # also be the name of the function that it tests.
    is_subtest = titled and titled[0] in lines
    is_namesake = titled and not is_subtest and "/" not in name
    return titled if is_namesake or (is_subtest and len(lines) > WINDOW_LINES) else lines


def _around(outline: Outline, test: str, stops: list[int]) -> CaseSource | None:
    """For a test with no function of its own: a doctest, a module that fails to import, a script."""
    if not stops:
        lines = range(1, min(len(outline.lines), WINDOW_LINES) + 1)
        is_all_one_test = parse_id(test).is_module or len(lines) < WINDOW_LINES
        return CaseSource(outline, lines, None) if is_all_one_test else None
    unit = outline.unit_at(stops[0])
    return CaseSource(outline, unit.lines if unit else range(stops[0], stops[0] + 1), stops[0])
