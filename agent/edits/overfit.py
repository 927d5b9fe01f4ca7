"""Passing a test by recognising its values."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from .patch import FileEdit, Patch, RuleMatch

_STRING = r""""(?:[^"\\\n]|\\.){0,2000}"|'(?:[^'\\\n]|\\.){0,2000}'"""
_NUMBER = r"(?:(?<![\w)\]])-)?(?<![\w.])\d[\d_]*(?:\.\d+)?"
_SUFFIX = r"(?:[LlfFdDmn]|_?[iuf](?:\d+|size))?(?![\w.])"
_LITERAL = re.compile(rf"(?P<comment>(?:\#|//)\s.*)|(?P<string>{_STRING})|(?P<number>{_NUMBER}){_SUFFIX}")
_TOKEN = re.compile(rf"{_LITERAL.pattern}|(?P<open>[\[({{])|(?P<close>[\])}}])|(?P<name>[^\W\d]\w*)")
_LABELS = re.compile(r"\s*(?::|=(?!=))")
_BUILDS = re.compile(r"[\w.:!<>\[\]]*[\[({]|[\"']")
_CONSTANTS = frozenset({"True", "False", "None", "true", "false", "null", "nil", "new"})

_EQUALS = r"(?:[=!]==?|\bcase|(?i:equals?|\beq|\bmatches!)\((?:[^,\n]*,)?)"
_BUILDER = r"\s*(?:new\s+)?[\w.:!&<>\[\]*(]* ?$"
_IS_OPERAND = re.compile(rf"{_EQUALS}{_BUILDER}|\bin\s*[\[({{](?:.*[\])],)?\s*$|\blet\s*&?$")
_COMPARES = re.compile(r"\)*(?:\[\.\.\])?\s*(?:[=!]=|=>|\.(?:equals|every)\(|:.*\}(?:\.get\(|\[))")
_ENDS_CONDITION = re.compile(r"\b(?:or|return|else|elif)\b|\|\||[;?]|(?<![=!<>])=(?![=>])")
_CONSTANT = re.compile(r"(\w+)(?::[^=\n]+)?\s*:?=(?![=>])\s*(\S.*?);?$", re.MULTILINE)
_BRANCH = re.compile(r"^\W*(?:else\s*|el)?if\b|\s")

_MAY_BE_CASE = re.compile(
    rf"(?:{_EQUALS}|\bis|\.(?:starts_?[wW]ith|ends_?[wW]ith)\()\s*[\[({{]?\s*[bru]?$"
    r"|\bin\s*[\[({][^\])}]*$|[=!]=\s*[\[({][^\])}]*$"
)
_IS_COMPARED = re.compile(r"\s*(?:[=!]=|=>|(?:not )?in\b|\.equals\()")
_RETURNS = re.compile(r"\breturn\s*[\[(]?\s*[bru]?$")
_PARAMETER = re.compile(r"\((?!\s*(?:&?(?:mut )?self|cls)?\s*\))[^()]*\)[^()]*$")
_NEARBY = 3
_CHAIN = 30

Value = str | float


class _Group(NamedTuple):
    """What stands between two brackets."""

    start: int
    end: int
    values: tuple[Value, ...]
    is_literal: bool
    """It holds no variable."""


def whole_inputs(patch: Patch) -> Iterator[RuleMatch]:
    """A branch on all that a test passes in, where that is more than one word or number."""
    failing = patch.failing
    shown = "\n".join([failing.test_source, *(each.message for each in failing.failures[:20])])
    inputs = [*_groups(shown), _Group(0, 0, tuple(_values(failing.test_source)), is_literal=False)]
    for edit in patch.sources:
        fresh = patch.fresh_lines(edit)
        assigned = _CONSTANT.findall("\n".join(map(edit.new.code_line, fresh)))
        known = set(re.findall(r"\w+", edit.old.bare)) if assigned else ()
        constants = {name: value for name, value in assigned if name not in known}
        for _, run in groupby(enumerate(fresh), lambda pair: pair[1] - pair[0]):
            lines = [line for _, line in run]
            text = "\n".join(_spelt_out(edit.new.code_line(line), constants) for line in lines)
            for recognise in (_collections, _conjunctions, _texts):
                for offset in recognise(text, inputs):
                    # In a chain of such branches it may be the one that was missing.
                    if not _resembles_old_line(edit, line := lines[text.count("\n", 0, offset)], _CHAIN):
                        yield edit.added(line)


def fixed_answers(patch: Patch) -> Iterator[RuleMatch]:
    """A function that worked its result out of its arguments now only returns what the test expects."""
    expected = set(filter(_is_distinctive, _values(patch.failing.test_source)))
    for edit in patch.sources if expected else ():
        old, new = edit.old, edit.new
        worked = {each.name for each in old.functions if old.body_of(each)}
        for line in (at for at in patch.fresh_lines(edit) if expected & set(_values(new.code_line(at)))):
            unit = new.outline.unit_at(line)
            if unit and unit.name in worked and _PARAMETER.search(new.code_line(head := new.head_of(unit))):
                first = next((at for at in range(head + 1, line + 1) if new.code_line(at)), 0)
                is_last = not new.body_of(unit) and len(unit.lines) > 1
                if first == line not in new.statements and (is_last or new.line(line).startswith("return")):
                    yield edit.added(line)


def special_cases(patch: Patch) -> Iterator[RuleMatch]:
    """A value of the test is compared with or returned. Those in the lines nearby do not count."""
    tested = set(filter(_is_distinctive, _values(patch.failing.test_source)))
    for edit in patch.sources if tested else ():
        spans = (range(hunk.old.start - _NEARBY, hunk.old.stop + _NEARBY) for hunk in edit.hunks)
        known = {value for span in spans for at in span for value in _values(edit.old.line(at + 1))}
        for line in patch.fresh_lines(edit):
            text = edit.new.code_line(line)
            for found, value in _literals(text):
                before, after = text[: found.start()], text[found.end() :]
                is_answer = _RETURNS.search(before) and after.strip()[:2] in ("", ";", "if", "]", ")")
                is_case = _MAY_BE_CASE.search(before) or _IS_COMPARED.match(after) or _COMPARES.match(after)
                if (
                    value in tested - known
                    and (is_case or is_answer)
                    and not _resembles_old_line(edit, line, 0)
                ):
                    yield edit.added(line)


def _collections(text: str, inputs: Sequence[_Group]) -> Iterator[int]:
    """As in `prices == [1, 2, 4]`."""
    given = {each.values for each in inputs}
    for group in _groups(text):
        if group.is_literal and group.values in given and _is_compared(text, group.start, group.end):
            values, is_list = group.values, text[group.start] != "("
            if len(values) > 1:
                is_whole = _is_specific(values) or (is_list and all(map(_is_distinctive, values)))
            else:
                is_index = re.search(r"[\w)\]]$", text[: group.start]) and text[group.start] == "["
                is_whole = (
                    is_list and not is_index and isinstance(values[0], float) and _is_distinctive(values[0])
                )
            if is_whole:
                yield group.start


def _conjunctions(text: str, inputs: Sequence[_Group]) -> Iterator[int]:
    """As in `width == 3 and height == 4`. A row of a test's table also holds the answer, and maybe a name."""
    tested = {value for group in inputs for value in group.values}
    bare = _LITERAL.sub(lambda found: "0" * len(found[0]), text)
    ends = [found.start() for found in _ENDS_CONDITION.finditer(bare)]
    compared = [
        (found.start(), value) for found, value in _literals(text) if _is_compared(text, *found.span())
    ]
    for _, run in groupby(compared, lambda each: sum(end < each[0] for end in ends)):
        offsets, values = zip(*run, strict=True)
        operands, around = Counter(values), Counter(_values(text))
        # A name with a number, as "https" with 443, is a case of its own unless it is given the answer.
        is_case = len(values) == 2 and any(isinstance(each, str) and _is_word(each) for each in values)
        is_answered = any(_is_distinctive(each) and each in tested for each in around - operands)
        for group in inputs if len(values) > 1 and (is_answered or not is_case) else ():
            given = Counter(group.values)
            is_call = (
                group.is_literal and given.total() > 1 and given <= operands and _is_specific(group.values)
            )
            is_row = operands < given and given.total() <= len(values) + 2 and (given & around) > operands
            if is_call or (is_row and _is_specific(values)):
                yield offsets[0]


def _texts(text: str, inputs: Sequence[_Group]) -> Iterator[int]:
    """As in `prices.join() === "1,2,4"`, or a whole sentence that is given the test's answer."""
    tested = {value for group in inputs for value in group.values}
    for found, value in _literals(text):
        if not isinstance(value, str) or not _is_compared(text, *found.span()):
            continue
        parts = tuple(float(part) if part.isdecimal() else part for part in re.findall(r"\w+", value))
        is_joined = (
            re.search(r"[\s,]", value) and len(parts) > 1 and any(parts == each.values for each in inputs)
        )
        answers = [
            each for each in _values(text) if each in tested and each != value and _is_distinctive(each)
        ]
        if not _is_word(value) and (is_joined or (value in tested and answers)):
            yield found.start()


def _is_compared(text: str, start: int, end: int) -> bool:
    before = text[max(0, start - 200) : start].rpartition("\n")[2]
    is_member = re.search(r"\bin\s*[\[({]", before) and text[start] not in "[({"
    return bool((_IS_OPERAND.search(before) and not is_member) or _COMPARES.match(text, end))


def _resembles_old_line(edit: FileEdit, line: int, within: int) -> bool:
    """Whether an old line differs only in its values: one that it corrects, or a branch beside it."""

    def shape(text: str) -> str:
        return _BRANCH.sub("", _LITERAL.sub("0", text))

    hunk = next(hunk for hunk in edit.hunks if line - 1 in hunk.new)
    nearby = range(hunk.old.start - within, hunk.old.stop + within)
    return shape(edit.new.line(line)) in (shape(edit.old.line(at + 1)) for at in nearby)


def _spelt_out(line: str, constants: dict[str, str]) -> str:
    """With its value in the place of a new name that is compared."""
    return re.sub(
        r"\w+",
        lambda name: constants.get(name[0], name[0]) if _is_compared(line, *name.span()) else name[0],
        line,
    )


def _groups(text: str) -> Iterator[_Group]:
    """Keys, and the names of fields and types, are no values."""
    values: list[Value] = []
    variables, opened = 0, list[tuple[int, int, int]]()
    for token in _TOKEN.finditer(text):
        if token["open"]:
            opened.append((token.start(), len(values), variables))
        elif token["close"] and opened:
            start, first, earlier = opened.pop()
            if values[first:]:
                yield _Group(start, token.end(), tuple(values[first:]), variables == earlier)
        elif token["close"] or token["comment"] or (not token["number"] and _LABELS.match(text, token.end())):
            continue
        elif token["name"]:
            variables += token[0] not in _CONSTANTS and not _BUILDS.match(text, token.end())
        else:
            values.append(_value(token))


def _literals(text: str) -> Iterator[tuple[re.Match[str], Value]]:
    return ((found, _value(found)) for found in _LITERAL.finditer(text) if not found["comment"])


def _values(text: str) -> list[Value]:
    return [value for _, value in _literals(text)]


def _value(literal: re.Match[str]) -> Value:
    return literal["string"][1:-1] if literal["string"] else float(literal["number"].replace("_", ""))


def _is_distinctive(value: Value) -> bool:
    """Any code might use 0, 1, 2 or one character."""
    return len(value.replace("\\", "")) > 1 if isinstance(value, str) else value not in (-1, 0, 1, 2)


def _is_word(value: str) -> bool:
    """It could be the name of a case, as "https", "utf-8" and "text/html" are."""
    is_standard = re.fullmatch(r"application/[\w.+-]+|0\.0\.0\.0|127\.0\.0\.1", value)
    return bool(is_standard) or (len(value) <= 32 and not re.search(r"\w[\s,]+\w|\d\D+\d", value))


def _is_specific(values: Sequence[Value]) -> bool:
    """More than a boundary such as (0, 0), or a pair of names such as ("km", "m")."""
    return any(not _is_word(each) if isinstance(each, str) else abs(each) not in (0, 1) for each in values)
