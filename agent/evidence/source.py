"""Finding a failing test in its file, and the project's frames in its failure."""

import re
from dataclasses import dataclass

from ..runners.results import Failure, Frame
from ..workspace.copy import Workspace
from ..workspace.guards import is_test_file
from .codebase import Codebase
from .outline import Outline

_PRINTED_FRAME = re.compile(
    r'File "(?P<python>[^"\n]{1,300})", line (?P<number>\d{1,7})'
    r"|(?<![\w./@-])(?P<other>[\w./@-]{1,300}\.\w{1,6}):(?P<line>\d{1,7})"
)
_TEST_CALL = re.compile(r"""\b(?:it|test)(?:\.\w+)*\(\s*(['"`])(.+?)\1""")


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


def source_of_test(workspace: Workspace, test: str, failure: Failure | None) -> str:
    """The test's source with its decorators, unmasked; empty if it is hidden or cannot be found."""
    found = find_test(Codebase(workspace), test, failure)
    return found.text if found else ""


def find_test(codebase: Codebase, test: str, failure: Failure | None, file: str = "") -> CaseSource | None:
    frames = frames_of(codebase, failure) if failure else []
    named = [codebase.resolve(path) for path in (test.partition("::")[0], file) if path]
    in_stack = [frame.file for frame in frames if is_test_file(frame.file)]
    outlines = [codebase.outline(path) for path in (*named, *in_stack, *_guesses(codebase, test)) if path]
    fallback = None
    for outline in filter(None, outlines):
        stops = [frame.line for frame in frames if frame.file == outline.file]
        if lines := _lines_by_name(outline, test, stops):
            return CaseSource(outline, lines, next((line for line in stops if line in lines), None))
        fallback = fallback or _around(outline, stops)
    return fallback


def frames_of(codebase: Codebase, failure: Failure) -> list[Frame]:
    """The frames in visible files, outermost first, those that a subprocess or a cause printed included."""
    frames = [
        frame.model_copy(update={"file": file})
        for frame in failure.frames
        if (file := codebase.resolve(frame.file)) and (frame.in_project or not frame.file.endswith(".py"))
    ]
    if all(is_test_file(frame.file) for frame in frames) or failure.kind == "collection":
        known = {(frame.file, frame.line) for frame in frames}
        frames += [frame for frame in _printed(codebase, failure) if (frame.file, frame.line) not in known]
    return frames


def _printed(codebase: Codebase, failure: Failure) -> list[Frame]:
    python: dict[tuple[str, int], None] = {}
    other: dict[tuple[str, int], None] = {}
    for found in _PRINTED_FRAME.finditer(f"{failure.text}\n{failure.message}"):
        path = (
            (found["python"] or found["other"])
            .removeprefix("//")
            .removeprefix(f"{codebase.workspace.original}/")
        )
        if file := codebase.resolve(path):
            (python if file.endswith(".py") else other)[file, int(found["number"] or found["line"])] = None
    # Python prints the outermost frame first, and other languages the innermost.
    return [Frame(file=file, line=line) for file, line in (*python, *reversed(other))]


def _guesses(codebase: Codebase, test: str) -> list[str]:
    """For reports that name no file: those that a dotted class name means, or that hold the test's name."""
    if codebase.resolve(test.partition("::")[0]):
        return []
    parts = re.findall(r"[\w-]+", test.partition("::")[0])
    tests = [file for file in codebase.sources if is_test_file(file) or file.endswith(".rs")]
    named = [file for file in tests if file.rpartition("/")[2].partition(".")[0] in parts]
    title = re.split(r"::| > ", test)[-1].partition("/")[0]
    return named[:5] or [file for file in tests[:500] if title in (codebase.text(file) or "")][:5]


def _lines_by_name(outline: Outline, test: str, stops: list[int]) -> range | None:
    name = ".".join(test.partition("[")[0].split("::")[1:]) or test
    short = re.split(r"[(/]", name)[0].rpartition(".")[2]
    units = [unit for unit in outline.units if unit.kind == "function" and unit.short_name == short]
    if units:
        return max(units, key=lambda unit: (any(s in unit.lines for s in stops), unit.name == name)).lines
    if outline.tree:
        return None
    titled = [
        (len(found[2]), number)
        for number, line in enumerate(outline.lines, 1)
        if (found := _TEST_CALL.search(line[:300])) and test.endswith(found[2])
    ]
    if not titled:
        return None
    return range(start := max(titled)[1], outline.end_of_block(start) + 1)


def _around(outline: Outline, stops: list[int]) -> CaseSource:
    """For a test with no function of its own: a doctest, a module that fails to import, a script."""
    if not stops:
        return CaseSource(outline, range(1, min(len(outline.lines), 40) + 1), None)
    unit = outline.unit_at(stops[0])
    return CaseSource(outline, unit.lines if unit else range(stops[0], stops[0] + 1), stops[0])
