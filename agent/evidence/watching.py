"""Look-ups that run the failing tests: the values at a line, and the calls of a function."""

import re
from collections import Counter
from collections.abc import Sequence

from ..domain.text import counted, headline, printable
from ..domain.traces import TracedCall, TraceRequest
from ..frameworks.runner import Runner
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import Outline, Unit
from ..session.schema import LogPoint
from .codebase import Codebase
from .definitions import Definitions
from .reading import BadLookupError, open_file

VARIABLES = 8
WATCH_SECONDS = 30
TESTS = 3
CALLS = 12
VALUE_LIMIT = 160


def log_point(codebase: Codebase, target: str) -> LogPoint:
    asked = re.fullmatch(r"(.+?):(\d{1,9})[\s:,]+(.+)", target)
    names = re.split(r"[\s,]+", asked[3].strip(", ")) if asked else []
    if not asked or not all(part.isidentifier() for name in names for part in name.split(".")):
        raise BadLookupError(say("lookup_values_form"))
    outline, line = open_file(codebase, asked[1]), int(asked[2])
    unit = outline.unit_at(line)
    if not outline.is_watchable or not unit or unit.kind != "function":
        raise BadLookupError(say("lookup_values_place"))
    # A signature, docstring or comment never runs: the first line of code after it does.
    first = max(line, outline.body_start(unit))
    line = next((number for number in outline.code(unit) if number >= first), line)
    purpose = f"Values in {unit.name} before this line runs"
    return LogPoint(file=outline.file, line=line, purpose=purpose, data=names[:VARIABLES])


def values(point: LogPoint, runner: Runner, targets: Sequence[str]) -> str:
    report, masker = [], runner.suite.masker
    request = TraceRequest(targets[:TESTS], [], [point.file], WATCH_SECONDS, (point.line, point.data))
    for seen in runner.trace(request).watched:
        rows = [
            ", ".join(headline(masker.mask(f"{n}={v}"), 200) for n, v in zip(point.data, each, strict=True))
            for each in seen.sightings
        ]
        if len(rows) > 1:
            rows[-1] = say("lookup_last") + rows[-1]
        rows = list(dict.fromkeys(rows))
        report.append(
            say("lookup_reached", test=headline(seen.test), line=point.line, hits=counted(seen.hits, "time"))
        )
        report += (f"  {row}" for row in (rows if len(rows) <= 6 else [*rows[:3], "...", *rows[-2:]]))
    return printable("\n".join(report)) or say("lookup_nothing_seen")


def calls(definitions: Definitions, target: str, runner: Runner, targets: Sequence[str]) -> str:
    """Those of the first failing test that makes any, for each function that the name may mean."""
    found = [
        (outline, unit)
        for outline, unit in definitions.named(target)
        if outline.is_watchable and unit.file in definitions.codebase.files and unit.kind != "statement"
    ]
    if not found:
        raise BadLookupError(say("lookup_calls_place", name=target))
    files = list(dict.fromkeys(unit.file for _, unit in found))
    traced = runner.trace(TraceRequest(targets[:TESTS], [], files, WATCH_SECONDS)).failing
    report: list[str] = []
    for test, case in traced.items():
        for outline, unit in found:
            inside = [c for c in case.calls if c.file == unit.file and c.line in outline.extent(unit)]
            if made := [call for call in inside if call.name == unit.short_name or unit.kind == "class"]:
                count = counted(len(made), "call")
                report.append(say("lookup_calls", name=unit.label, test=headline(test), calls=count))
                report += _rows(made, outline, unit, runner.suite.masker)
        if report:
            return printable("\n".join(report + [say("lookup_trace_cut")] * (not case.is_whole)))
    absent = (
        say("lookup_not_called", test=headline(test), name=target)
        if case.is_whole
        else say("lookup_trace_cut")
        for test, case in traced.items()
    )
    return printable("\n".join(dict.fromkeys(absent))) or say("lookup_not_traced")


def _rows(made: Sequence[TracedCall], outline: Outline, unit: Unit, masker: Masker) -> list[str]:
    """Of many, the last that took each way through the function, and then the last of all."""
    texts = [_call_text(call, outline, masker) for call in made]
    counts = Counter(texts)
    ways = {(*call.lines, call.ending): text for call, text in zip(made, texts, strict=True)}
    kept = list(dict.fromkeys([texts[-1], *reversed(ways.values()), *reversed(texts)]))[:CALLS]
    in_order = reversed(dict.fromkeys(reversed(texts)))
    rows = [text + f" (x{counts[text]})" * (counts[text] > 1) for text in in_order if text in kept]
    left_out = len(texts) - sum(counts[text] for text in kept)
    return rows + [say("lookup_calls_cut", count=left_out, file=unit.file)] * bool(left_out)


def _call_text(call: TracedCall, outline: Outline, masker: Masker) -> str:
    def short(text: str, limit: int = VALUE_LIMIT) -> str:
        return headline(masker.mask(text), limit)

    each = min(VALUE_LIMIT, max(VALUE_LIMIT // 4, 3 * VALUE_LIMIT // (len(call.arguments) or 1)))
    given = ", ".join(short(f"{name}={value}", each) for name, _, value in call.arguments)
    result = short(call.result) or say("unknown_error")
    events = [say("call_yielded", values=short(", ".join(call.yielded)))] if call.yielded else []
    endings = {
        "returned": say("call_returned", result=result),
        "raised": say("call_raised", result=result),
        "finished": say("call_finished"),
        "closed": say("call_closed"),
        "": say("call_unfinished"),
    }
    outcome = say("call_then").join([*events, endings[call.ending]])
    taken = say("lookup_call_lines", lines=_ranges(call.lines, outline)) if call.lines else ""
    return f"{call.name}({given}) {outcome}{taken}"


def _ranges(lines: Sequence[int], outline: Outline) -> str:
    """'3-6,9'. Blank lines and comments end no range."""
    runs: list[list[int]] = []
    for line in lines:
        skipped = (outline.line(at).strip() for at in range(runs[-1][-1] + 1, line)) if runs else ()
        if runs and all(text[:1] in "#" for text in skipped):
            runs[-1][1:] = [line]
        else:
            runs.append([line])
    return ",".join("-".join(map(str, run)) for run in runs)
