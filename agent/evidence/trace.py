"""Run-time facts: tracing the tests that are worth it, and wording what the suspects did in them."""

from collections.abc import Collection, Sequence
from itertools import groupby

from ..domain.ids import parse_id
from ..domain.results import CaseResult, SuiteRun, blocks_everything
from ..domain.suspects import Flow, Gap, Suspect, Variables
from ..domain.text import headline, printable
from ..domain.traces import Trace, TracedCall, TraceRequest
from ..frameworks.runner import Runner
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.outline import IDENTIFIER, Unit
from .clues import Clues
from .codebase import Codebase
from .neighbours import CaseTexts, neighbours

PASSING_SECONDS = 2
PASSING_SHARE = 0.2
"""The passing tests get so many seconds, or this share of the suite's own time if that is more."""
KILLED_TESTS = 2

VALUE_LIMIT = 90
VALUES = 8
CALLS = 2
BLOCKS = 40
FLOWS = 20


def trace(runner: Runner, run: SuiteRun, tests: Sequence[str], codebase: Codebase, seconds: float) -> Trace:
    """Trace these failing tests and their neighbours, for at most `seconds` or twice the suite's own time.

    What there was no time for is left out, as are tests that hang or cannot be collected. Of a test
    that was killed and left no stack, only the stack is taken.
    """
    files = codebase.under_test
    seconds = seconds and max(seconds, 2 * run.seconds)
    wanted = [test for test in tests if (failure := run.failure_of(test)) and failure.kind == "error"]
    failing: list[str] = []
    spent = 0.0
    for test in wanted:
        if spent + run.results[test].seconds < seconds / (8 if failing else 2):
            failing.append(test)
            spent += run.results[test].seconds
    killed = [
        test
        for test in tests
        if (failure := run.failure_of(test))
        and failure.kind == "crash"
        and not (failure.frames or blocks_everything(test))
    ][:KILLED_TESTS]
    if not (failing or killed) or not files:
        return Trace(gaps=["out_of_time" if seconds and files else "not_traced"] if wanted else [])
    texts, share = CaseTexts(codebase), min(seconds / 4, max(PASSING_SECONDS, PASSING_SHARE * run.seconds))
    passing = neighbours(run, failing, share * 0.6, lambda test: texts.data(test) or texts.code(test))
    stops = {test: _stop(run.results[test]) for test in failing}
    request = TraceRequest(
        failing, passing, files, seconds, killed=killed, passing_seconds=share, stops=stops
    )
    traced = runner.trace(request)
    if passing and (disturbed := _failed_differently(run, traced)):
        # The neighbours ran first, and left something behind.
        alone = runner.trace(TraceRequest(disturbed, [], files, seconds, stops=stops))
        traced.failing, traced.run = traced.failing | alone.failing, alone.run
    for test in _failed_differently(run, traced):
        traced.failing[test].failed = False
    gaps = (_gap(traced, test) if test in failing else "out_of_time" for test in wanted)
    traced.gaps = [gap for gap in dict.fromkeys(gaps) if gap]
    return traced


def _stop(result: CaseResult) -> tuple[list[tuple[str, int]], int]:
    frames, subtests = result.failure.frames if result.failure else [], list(result.subtests.values())
    return [(f.function, f.line) for f in frames], subtests.index("failed") if "failed" in subtests else 0


def _gap(traced: Trace, test: str) -> Gap | None:
    if case := traced.failing.get(test):
        return case.gap if case.failed else "passed_when_traced"
    return "out_of_time" if traced.run and not traced.run.finished else "not_traced"


def _failed_differently(run: SuiteRun, traced: Trace) -> list[str]:
    """The tests that failed with another type of error when they were traced."""
    pairs = (
        (test, run.failure_of(test), traced.run and traced.run.failure_of(test)) for test in traced.failing
    )
    return [
        test
        for test, real, seen in pairs
        if real and seen and seen.kind == "error" and real.type != seen.type
    ]


def annotate(suspect: Suspect, unit: Unit, failures: Sequence[Clues], masker: Masker) -> Suspect:
    """The suspect, with the blocks that did not run and its most telling calls."""
    traced = [
        clues for clues in failures if unit in clues.marks and clues.execution and clues.execution.failed
    ]
    if not traced:
        return suspect
    clues = next((each for each in traced if _calls(each, unit)), traced[0])
    ran = {line for each in traced for _, line, _ in each.marks[unit]}
    assert clues.execution
    failing = _failing_moments(clues)
    calls = [call for call in _calls(clues, unit) if not failing or call.moment < failing.stop]
    # What an earlier statement got may be just what it should, so it is shown only for want of better.
    latest = max((call.moment for call in calls), default=0)
    calls = [call for call in calls if call.moment in failing or call.moment == latest]
    # The calls that ran a key line, and of those the nearest to the failure, come last.
    calls.sort(key=lambda call: len({*call.lines} & {*suspect.key_lines}))
    when = "" if latest in failing else _earlier(clues, latest, masker)
    texts = list(dict.fromkeys(call_text(call, masker) + when for call in reversed(calls)))[:CALLS]
    not_run = list(clues.outline(unit).not_run(unit, ran))[:BLOCKS] if clues.execution.is_whole else []
    return suspect.model_copy(update={"not_run": not_run, "calls": texts[::-1], "seen_in": clues.test})


def _failing_moments(clues: Clues) -> range:
    """Those of the failing statement, in the last turn of any loop around it."""
    assert clues.execution
    if not clues.execution.test_lines:
        return range(1)
    statement = clues.source.failing_lines if clues.source else range(0)
    runs = groupby(reversed(clues.execution.test_lines), key=lambda pair: pair[1] in statement)
    moments = next(([moment for moment, _ in run] for is_failing, run in runs if is_failing), [])
    return range(moments[-1], moments[0] + 1) if moments else range(0)


def _earlier(clues: Clues, moment: int, masker: Masker) -> str:
    assert clues.execution
    line = dict(clues.execution.test_lines).get(moment)
    if not (line and clues.source and clues.source.failing_line and line in clues.source.lines):
        return say("call_somewhere") if moment else say("call_in_setup")
    outline = clues.source.outline
    return say("call_earlier", code=headline(masker.mask(outline.line(outline.statement_at(line)[0])), 40))


def variables(clues: Clues, masker: Masker) -> list[Variables]:
    """The locals of the project's innermost frame, or else the test's; those of the failing line first."""
    if not clues.execution or not (frame := clues.execution.frame):
        return []
    outline = clues.codebase.outline(frame.file) if frame.file else clues.source and clues.source.outline
    unit = outline.unit_at(frame.line) if outline else None
    if not outline or not unit:
        return []
    used = IDENTIFIER.findall(" ".join(map(outline.line, outline.statement_at(frame.line)[:3])))
    names = sorted(frame.values, key=lambda name: (name in ("self", "cls"), name not in used))
    values = [
        _value(f"{name}={frame.values[name]}", masker)
        for name in names
        if name.isidentifier() and not frame.values[name].startswith(("<function", "<module"))
        if name != "self" or frame.file
    ]
    is_inner = frame.function not in ("", unit.short_name)
    function = f"{unit.name}.{frame.function}" if is_inner and unit.kind == "function" else unit.name
    return [Variables(test=clues.test, function=function, values=values[:VALUES])] if values else []


def flow(clues: Clues, suspects: Collection[Unit]) -> list[Flow]:
    """The calls that lead from the test to these suspects by the shortest way."""
    found: dict[tuple[str, str], Flow] = {}
    for unit in (suspect for suspect in suspects if suspect in clues.marks):
        way = []
        callee: Unit | None = unit
        while callee is not None and callee in clues.depths:
            before = clues.depths[callee] - 1
            callers = (c for c, callees in clues.calls.items() if c and callee in callees)
            caller = min((c for c in callers if clues.depths.get(c) == before), default=None)
            types = [kind for call in _calls(clues, callee)[-1:] for _, kind, _ in call.arguments]
            source = caller.label if caller else parse_id(clues.test).function
            way.append(Flow(caller=source, callee=callee.label, types=types[:VALUES]))
            callee = caller
        found |= {(step.caller, step.callee): step for step in reversed(way)}
    return list(found.values())[:FLOWS]


def _calls(clues: Clues, unit: Unit) -> list[TracedCall]:
    calls = clues.execution.calls if clues.execution else []
    return [call for call in calls if call.file == unit.file and call.line in unit.lines]


def call_text(call: TracedCall, masker: Masker) -> str:
    given = [
        _value(f"{name}={value}", masker) for name, _, value in call.arguments if name not in ("self", "cls")
    ]
    events = [say("call_yielded", values=_value(", ".join(call.yielded), masker))] if call.yielded else []
    result = _value(call.result, masker) or say("unknown_error")
    endings = {
        "returned": say("call_returned", result=result),
        "raised": say("call_raised", result=result),
        "finished": say("call_yielded_nothing") if call.yielded == [] else say("call_finished"),
        "closed": say("call_closed"),
        "": say("call_unfinished"),
    }
    outcome = say("call_then").join([*events, endings[call.ending]])
    return f"{call.name}({headline(', '.join(given), 2 * VALUE_LIMIT)}) {outcome}"


def _value(text: str, masker: Masker) -> str:
    return headline(printable(masker.mask(text)), VALUE_LIMIT)
