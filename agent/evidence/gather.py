"""Answering a model's requests for code and for run-time values."""

import re
from collections.abc import Iterator, Sequence

from ..domain.suspects import Finding, Lookup
from ..domain.text import counted, headline, listed, printable
from ..domain.traces import TraceRequest
from ..frameworks.runner import Runner
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import IDENTIFIER, Outline, Unit
from ..languages.registry import language_of
from ..session.schema import LogPoint
from .codebase import Codebase, Sources
from .excerpt import cut
from .installed import Installed, inside_installation

ANSWER_LIMIT = 16_000
TARGET_LIMIT = 300
MATCHES = 60
PACKAGES = 6
DEFINITIONS = 3
VARIABLES = 8
WATCH_SECONDS = 30

_IMPORT = re.compile(
    r"""^.{0,200}(?:from |require\()['"]([\w@][\w./@-]*)['"]|^[ \t]*(?:from|import) (\w+).*""", re.MULTILINE
)


class _BadRequestError(Exception):
    """Says, to the model, what was wrong."""


def gather(request: Lookup, runner: Runner, targets: Sequence[str]) -> tuple[Finding, LogPoint | None]:
    """The answer, and the place that was watched if values were asked for. No source is edited.

    A bad request is no error: the finding says what was wrong with it.
    """
    codebase, masker = Codebase(runner.suite.workspace), runner.suite.masker
    target, point = request.target.strip().strip("`"), None
    try:
        if not 0 < len(target) <= TARGET_LIMIT:
            raise _BadRequestError(say("lookup_length", target_limit=TARGET_LIMIT))
        if request.kind == "values":
            point = _log_point(codebase, target)
            text = _values(point, runner, targets, masker)
        else:
            reader = _Reader(codebase, Installed(runner), masker)
            answer = {"definition": reader.definition, "lines": reader.lines, "search": reader.search}
            text = answer[request.kind](target)
    except _BadRequestError as error:
        text = str(error)
    asked = Lookup(kind=request.kind, target=headline(printable(masker.mask(target)), TARGET_LIMIT))
    return Finding(request=asked, text=masker.mask(text)[:ANSWER_LIMIT]), point


class _Reader:
    """Looks in the project first, and then in what is installed."""

    def __init__(self, codebase: Codebase, installed: Installed, masker: Masker) -> None:
        self.codebase, self.installed, self.masker = codebase, installed, masker

    def definition(self, target: str) -> str:
        path, _, dotted = target.removesuffix("()").rpartition(":")
        names = IDENTIFIER.findall(dotted) or [dotted]
        if path:
            outline = self._open(path.rstrip(":"))
            found = [(outline, unit) for unit in outline.units if unit.short_name == names[-1]]
        else:
            found = next(
                filter(None, (_definitions(each, names[-1]) for each in self._places_to_look(names))), []
            )
        if not found:
            return say("lookup_no_definition", name=names[-1], matches=self.search(names[-1]))

        def fit(unit: Unit) -> tuple[bool, int]:
            in_path = {*IDENTIFIER.findall(unit.file)} & {*names[:-1]}
            return unit.name.split(".")[-2:] == names[-2:], len(in_path)

        best = max(fit(unit) for _, unit in found)
        found = [(outline, unit) for outline, unit in found if fit(unit) == best]
        texts, room = list[str](), ANSWER_LIMIT - 300
        for outline, unit in found[:DEFINITIONS]:
            lines = outline.extent(unit)
            members = [member.start for member in outline.units if member.start in lines]
            if texts and sum(len(outline.line(line)) + 1 for line in lines) > room - 200:
                break
            texts.append(self._show(outline, lines, room, members))
            room -= len(texts[-1]) + 1
        if more := [unit.label for _, unit in found[len(texts) :]]:
            texts.append(headline(say("lookup_also_defined", more=", ".join(more)), 280))
        return "\n".join(texts)

    def _places_to_look(self, names: Sequence[str]) -> Iterator[Sources]:
        """The package that a dotted name begins with, the project, and what files that use it import."""
        codebase, top = self.codebase, names[0]
        is_own = codebase.ending_in(f"{top}/__init__.py") or codebase.ending_in(f"{top}.py")
        if names[1:] and not is_own and (package := self.installed.package(top)):
            yield package
        yield codebase
        imports = [
            (top not in found[0], found[1] or found[2])
            for file in codebase.sources
            if top in (text := codebase.text(file) or "")
            for found in _IMPORT.finditer(text)
        ]
        modules = list(dict.fromkeys(module for _, module in sorted(imports)))
        yield from filter(None, map(self.installed.package, modules[:PACKAGES]))

    def lines(self, target: str) -> str:
        asked = re.fullmatch(r"(.+?)(?::\s*(\d{1,9})(?:\s*[-:]\s*(\d{1,9}))?)?", target, re.DOTALL)
        assert asked
        outline = self._open(asked[1])
        first, last = int(asked[2] or 1), int(asked[3] or len(outline.lines))
        if asked[2] and not asked[3]:
            first, last = first - 10, first + 10
        if not (lines := range(max(first, 1), min(last, len(outline.lines)) + 1)):
            raise _BadRequestError(say("lookup_line_range", file=outline.file, count=len(outline.lines)))
        return self._show(outline, lines, ANSWER_LIMIT)

    def search(self, target: str) -> str:
        """`TEXT in PLACE` looks in one folder, file or installed package, unless a file holds just that."""
        matches = self._matches(self.codebase, target)
        text, _, place = target.rpartition(" in ")
        if text and not matches:
            text, place = text.strip("`"), inside_installation(place.strip("`/ "))
            matches = self._matches(self.codebase, text, place)
            if not matches and (package := self.installed.package(place)):
                matches = self._matches(package, text, place if "/" in place else "")
        shown = [f"{file}:{line}" for file, line in matches[:MATCHES]]
        if files := list(dict.fromkeys(file for file, _ in matches[MATCHES:])):
            shown.append(say("lookup_more_matches") + f" {listed(files, MATCHES)}")
        return "\n".join(shown) or say("lookup_no_match")

    def _matches(self, sources: Sources, target: str, place: str = "") -> list[tuple[str, str]]:
        matches: list[tuple[str, str]] = []
        for file in sources.sources_first():
            if (not place or f"/{place}/" in f"/{file}/") and target in (text := sources.text(file) or ""):
                # Searching masked text, so that a secret cannot be guessed piece by piece.
                lines = enumerate(self.masker.mask(text).split("\n"), 1)
                matches += ((file, f"{n}: {headline(line, 160)}") for n, line in lines if target in line)
        return matches

    def _open(self, path: str) -> Outline:
        inside = inside_installation(path := path.strip())
        package = None if self.codebase.resolve(path) else self.installed.package(inside)
        return _open(package, inside) if package else _open(self.codebase, path)

    def _show(self, outline: Outline, lines: range, limit: int, key_lines: Sequence[int] = ()) -> str:
        """Whole, if any one answer can hold it; else with the numbers of the lines left to ask for."""
        heading = say("lookup_lines", file=outline.file, first=lines[0], last=lines[-1])
        masked = self.masker.mask(outline.text).split("\n")
        code = (
            say("lookup_cut", first=part.first, last=part.last) if part.code is None else part.code
            for part in cut(masked, lines, limit - len(heading) - 1, key_lines[:100])
        )
        return "\n".join([heading, *code])


def _definitions(sources: Sources, name: str) -> list[tuple[Outline, Unit]]:
    declares = re.compile(rf"\b{re.escape(name)}\b")
    files = (file for file in sources.sources_first() if language_of(file).is_source)
    outlines = (sources.outline(file) for file in files if declares.search(sources.text(file) or ""))
    return [(each, unit) for each in outlines if each for unit in each.units if unit.short_name == name]


def _log_point(codebase: Codebase, target: str) -> LogPoint:
    asked = re.fullmatch(r"(.+?):(\d{1,9})[\s:,]+(.+)", target)
    names = re.split(r"[\s,]+", asked[3].strip(", ")) if asked else []
    if not asked or not all(part.isidentifier() for name in names for part in name.split(".")):
        raise _BadRequestError(say("lookup_values_form"))
    outline, line = _open(codebase, asked[1]), int(asked[2])
    unit = outline.unit_at(line)
    if not outline.is_watchable or not unit or unit.kind != "function":
        raise _BadRequestError(say("lookup_values_place"))
    # A signature, docstring or comment never runs: the first line of code after it does.
    first = max(line, outline.body_start(unit))
    line = next((number for number in outline.code(unit) if number >= first), line)
    purpose = f"Values in {unit.name} before this line runs"
    return LogPoint(file=outline.file, line=line, purpose=purpose, data=names[:VARIABLES])


def _values(point: LogPoint, runner: Runner, targets: Sequence[str], masker: Masker) -> str:
    report = []
    request = TraceRequest(targets[:3], [], [point.file], WATCH_SECONDS, (point.line, point.data))
    for seen in runner.trace(request).watched:
        rows = [
            ", ".join(headline(masker.mask(f"{n}={v}"), 200) for n, v in zip(point.data, values, strict=True))
            for values in seen.sightings
        ]
        if len(rows) > 1:
            rows[-1] = say("lookup_last") + rows[-1]
        rows = list(dict.fromkeys(rows))
        report.append(
            say("lookup_reached", test=headline(seen.test), line=point.line, hits=counted(seen.hits, "time"))
        )
        report += (f"  {row}" for row in (rows if len(rows) <= 6 else [*rows[:3], "...", *rows[-2:]]))
    return printable("\n".join(report)) or say("lookup_nothing_seen")


def _open(codebase: Sources, path: str) -> Outline:
    file = codebase.resolve(path.strip())
    if outline := codebase.outline(file) if file else None:
        return outline
    similar = ", ".join(codebase.ending_in(path.rpartition("/")[2])[:5])
    raise _BadRequestError(
        say("lookup_no_file", path=path) + say("lookup_similar_files", similar=similar) * bool(similar)
    )
