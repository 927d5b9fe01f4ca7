"""Run-time facts about the suspects, as bounded and masked text."""

import ast
from collections.abc import Collection, Iterator, Sequence

from ..masking import Masker
from ..text import headline, printable
from ..workspace.syntax import Function
from .clues import Clues
from .model import Flow, Suspect, Variables
from .outline import IDENTIFIER, Unit, blocks, span
from .trace import Call

VALUE_LIMIT = 90
VALUES = 8
CALLS = 2
BLOCKS = 40
FLOWS = 20


def annotate(suspect: Suspect, unit: Unit, failures: Sequence[Clues], masker: Masker) -> Suspect:
    """The suspect, with the blocks that did not run and its most telling calls."""
    traced = [clues for clues in failures if unit in clues.marks]
    if not traced:
        return suspect
    ran = {line for clues in traced for _, line, _ in clues.marks[unit]}
    node = traced[0].outline(unit).nodes.get(unit)
    # The calls that ran a key line, and of those the nearest to the failure, come last.
    calls = sorted(_calls(traced[0], unit), key=lambda call: len({*call.lines} & {*suspect.key_lines}))
    texts = list(dict.fromkeys(_call_text(call, masker) for call in reversed(calls)))[:CALLS]
    not_run = list(_not_run(node, ran))[:BLOCKS] if isinstance(node, Function) else []
    return suspect.model_copy(update={"not_run": not_run, "calls": texts[::-1]})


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
    return [Variables(test=clues.test, function=unit.name, values=values[:VALUES])] if values else []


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
            source = caller.label if caller else clues.test.partition("[")[0]
            way.append(Flow(caller=source, callee=callee.label, types=types[:VALUES]))
            callee = caller
        found |= {(step.caller, step.callee): step for step in reversed(way)}
    return list(found.values())[:FLOWS]


def _calls(clues: Clues, unit: Unit) -> list[Call]:
    calls = clues.execution.calls if clues.execution else []
    return [call for call in calls if call.file == unit.file and call.line in unit.lines]


def _call_text(call: Call, masker: Masker) -> str:
    given = [
        _value(f"{name}={value}", masker) for name, _, value in call.arguments if name not in ("self", "cls")
    ]
    return f"{call.name}({headline(', '.join(given), 2 * VALUE_LIMIT)}) {_value(call.result, masker)}".strip()


def _value(text: str, masker: Masker) -> str:
    return headline(printable(masker.mask(text)), VALUE_LIMIT)


def _not_run(node: ast.stmt, ran: set[int]) -> Iterator[tuple[int, int]]:
    for block in blocks(node):
        for statement in block:
            rest = range(span(statement)[0], span(block[-1]).stop)
            if ran.isdisjoint(rest):
                yield rest[0], rest[-1]
                break
            yield from _not_run(statement, ran)
