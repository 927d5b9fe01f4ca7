"""Answering a model's requests for code and for run-time values."""

import re
from collections.abc import Sequence

from ..masking import Masker
from ..runners.runner import Runner
from ..session.schema import LogPoint
from ..text import counted, headline, printable
from ..workspace.copy import Workspace
from .codebase import Codebase
from .excerpt import cut
from .model import Finding, Request
from .outline import IDENTIFIER, Outline, span
from .trace import watch

ANSWER_LIMIT = 3000
TARGET_LIMIT = 300
MATCHES = 20
DEFINITIONS = 3
VARIABLES = 8
WATCH_SECONDS = 30


class _BadRequestError(Exception):
    """Says, to the model, what was wrong."""


def gather(
    request: Request, workspace: Workspace, runner: Runner, targets: Sequence[str], masker: Masker
) -> tuple[Finding, LogPoint | None]:
    """The answer, and the place that was watched if values were asked for. No source is edited.

    A bad request is no error: the finding says what was wrong with it.
    """
    codebase, target, point = Codebase(workspace), request.target.strip().strip("`"), None
    try:
        if not 0 < len(target) <= TARGET_LIMIT:
            raise _BadRequestError(f"The target must have 1 to {TARGET_LIMIT} characters.")
        if request.kind == "values":
            point = _log_point(codebase, target)
            text = _values(point, workspace, runner, targets, masker)
        else:
            answer = {"definition": _definition, "lines": _lines, "search": _search}[request.kind]
            text = answer(codebase, target, masker)
    except _BadRequestError as error:
        text = str(error)
    asked = Request(kind=request.kind, target=headline(printable(masker.mask(target)), TARGET_LIMIT))
    return Finding(request=asked, text=masker.mask(text)[:ANSWER_LIMIT]), point


def _definition(codebase: Codebase, target: str, masker: Masker) -> str:
    path, _, dotted = target.removesuffix("()").rpartition(":")
    names = IDENTIFIER.findall(dotted) or [dotted]
    files = [_open(codebase, path.rstrip(":")).file] if path else _sources_first(codebase, codebase.sources)
    found = []
    for file in files:
        if names[-1] in (codebase.text(file) or "") and (outline := codebase.outline(file)):
            found += [(outline, unit) for unit in outline.units if unit.short_name == names[-1]]
    owned = [(outline, unit) for outline, unit in found if unit.name.split(".")[-2:] == names[-2:]]
    if not (found := owned or found):
        return f"No definition of {names[-1]} was found. {_search(codebase, names[-1], masker)}"
    texts = []
    for outline, unit in found[:DEFINITIONS]:
        lines = span(outline.nodes[unit]) if unit.kind == "class" else unit.lines
        members = [member.start for member in outline.units if member.start in lines]
        limit = (ANSWER_LIMIT - 300) // min(len(found), DEFINITIONS)
        texts.append(_show(outline, lines, limit, masker, members[:30], outline.docstring(unit)))
    if more := [f"{unit.file}::{unit.name}" for _, unit in found[DEFINITIONS:]]:
        texts.append(headline(f"Also defined as {', '.join(more)}", 280))
    return "\n".join(texts)


def _lines(codebase: Codebase, target: str, masker: Masker) -> str:
    asked = re.fullmatch(r"(.+?)(?::\s*(\d{1,9})(?:\s*[-:]\s*(\d{1,9}))?)?", target, re.DOTALL)
    assert asked
    outline = _open(codebase, asked[1])
    first, last = int(asked[2] or 1), int(asked[3] or len(outline.lines))
    if asked[2] and not asked[3]:
        first, last = first - 10, first + 10
    if not (lines := range(max(first, 1), min(last, len(outline.lines)) + 1)):
        raise _BadRequestError(f"{outline.file} has lines 1-{len(outline.lines)}.")
    return _show(outline, lines, ANSWER_LIMIT, masker)


def _search(codebase: Codebase, target: str, masker: Masker) -> str:
    matches: list[str] = []
    for file in _sources_first(codebase, sorted(codebase.files)):
        if target in (text := codebase.text(file) or ""):
            # Searching masked text, so that a secret cannot be guessed piece by piece.
            lines = enumerate(masker.mask(text).split("\n"), 1)
            matches += (f"{file}:{number}: {headline(line, 120)}" for number, line in lines if target in line)
        if len(matches) > MATCHES:
            return "\n".join([*matches[:MATCHES], "There are more matches."])
    return "\n".join(matches) or "No file holds that exact text."


def _log_point(codebase: Codebase, target: str) -> LogPoint:
    asked = re.fullmatch(r"(.+?):(\d{1,9})[\s:,]+(.+)", target)
    names = re.split(r"[\s,]+", asked[3].strip(", ")) if asked else []
    if not asked or not all(part.isidentifier() for name in names for part in name.split(".")):
        raise _BadRequestError("Write it as `file:line name, name.attribute`. Expressions are not evaluated.")
    outline, line = _open(codebase, asked[1]), int(asked[2])
    unit = outline.unit_at(line)
    if not outline.tree or not unit or unit.kind != "function":
        raise _BadRequestError("Values can be watched only at a line inside a Python function.")
    # A signature, docstring or comment never runs: the first line of code after it does.
    first = max(line, outline.body_start(unit))
    line = next((number for number in outline.code(unit) if number >= first), line)
    purpose = f"Values in {unit.name} before this line runs"
    return LogPoint(file=outline.file, line=line, purpose=purpose, data=names[:VARIABLES])


def _values(
    point: LogPoint, workspace: Workspace, runner: Runner, targets: Sequence[str], masker: Masker
) -> str:
    report = []
    for seen in watch(workspace, runner, targets[:3], point.file, point.line, point.data, WATCH_SECONDS):
        rows = [
            ", ".join(headline(masker.mask(f"{n}={v}"), 200) for n, v in zip(point.data, values, strict=True))
            for values in seen.sightings
        ]
        rows = list(dict.fromkeys(rows[:-1] + ["(last) " * (len(rows) > 1) + row for row in rows[-1:]]))
        report.append(f"{headline(seen.test)} reached line {point.line} {counted(seen.hits, 'time')}")
        report += (f"  {row}" for row in (rows if len(rows) <= 6 else [*rows[:3], "...", *rows[-2:]]))
    return printable("\n".join(report)) or "Nothing was seen: that needs a pytest test that runs to its end."


def _open(codebase: Codebase, path: str) -> Outline:
    file = codebase.resolve(path.strip())
    if outline := codebase.outline(file) if file else None:
        return outline
    similar = ", ".join(codebase.ending_in(path.rpartition("/")[2])[:5])
    raise _BadRequestError(f"No readable file is called {path}." + f" There is: {similar}" * bool(similar))


def _sources_first(codebase: Codebase, files: Sequence[str]) -> list[str]:
    sources = set(codebase.sources)
    return sorted(files, key=lambda file: (file not in sources, not codebase.may_suspect(file)))


def _show(
    outline: Outline,
    lines: range,
    limit: int,
    masker: Masker,
    key_lines: Sequence[int] = (),
    docstring: range = range(0),
) -> str:
    heading = f"{outline.file}, lines {lines[0]}-{lines[-1]}:"
    parts = cut(
        masker.mask(outline.text).split("\n"), lines, limit - len(heading) - 1, key_lines, (), docstring
    )
    code = (f"... lines {part.first}-{part.last} cut" if part.code is None else part.code for part in parts)
    return "\n".join([heading, *code])
