"""Ways to make a flaky test fail less often without mending it. They count in test files too."""

import math
import re
from collections import Counter
from collections.abc import Iterator

from .code import LexedFile
from .patch import FileEdit, Patch, RuleMatch

_NUMBER = re.compile(r"(?<![\w.])\d[\d_]*(?:\.\d+)?(?:e-?\d+)?")
_LOOP = re.compile(r"(?:for|while|loop|do)\b")
_COUNTED = re.compile(
    r"for\b.*(?:\brange\(?\s*\w|<=?\s*\w|\d\.\.)|while\b.*\b\w*(?:attempt|tries|retr)\w* *<"
)
_CATCHES = re.compile(r"\b(?:except|catch|recover\(|catch_unwind)")
_LEAVES = re.compile(r"\b(?:break|continue|return)\b")
_RERUNS = re.compile(
    r"@(?:[\w.]+\.)?(?:flaky|retry|rerun|on_exception)\w*|#\[(?:\w+::)?(?:flaky|retry)\w*|"
    r"\b(?:retryTimes|this\.retries)\(|\bretry: *[1-9]"
)
_SLEEPS = re.compile(r"\b(?:[sS]leep|waitForTimeout)\(|\bnew Promise\(.*\bsetTimeout\(")
_WAITS = re.compile(rf"{_SLEEPS.pattern}|(?i:timeout|\.(?:join|wait)\(|\btime\.After\()")
_LIMIT = re.compile(r"(?i)(?:sleep|delay|wait|pause|grace|deadline|retr|attempts|tries)(?=[^=(]*=[^=])")
_SEEDS = re.compile(r"\b(?:[sS]eed|manual_seed|seed_from_u64|Random|default_rng|NewSource)\(\s*\d")
_ASSERTION = re.compile(
    r"(?<![\w.])(?:assert(?:_eq|_ne)?\b|expect\(|self\.assert\w+\(|(?:t\.)?(?:assert|require)\.\w+\(|"
    r"if\b(?=[^\n]*\{\s*t\.(?:Error|Fatal|Fail)))"
)
_STRICTNESS = re.compile(
    rf"{_NUMBER.pattern}|[=!]==?|(?<![-=])[<>]=?|\|\||&&|\b(?:or|in|not|approx|isclose|abs|round|any|len)\b|"
    r"(?<=\.)(?:to|assert)[A-Z]\w*|(?<=assert\.)\w+|(?<=require\.)\w+"
)
_SAME_MATCHER = re.compile(
    r"(?:assert|to)?(?:Count|List|Set|Dict|[sS]trict|[dD]eep)*(?:[eE]qual|Be)|ElementsMatch"
)


def _edits(patch: Patch) -> list[FileEdit]:
    return [*patch.sources, *patch.tests] if patch.failing.is_flaky else []


def retries(patch: Patch) -> Iterator[RuleMatch]:
    """A new loop round old code, which either catches its errors or gives up after a count.

    One that draws again until the value is right cannot fail, and so is a fix.
    """
    for edit in _edits(patch):
        old = set(edit.old.statements.values())
        for line in patch.fresh_lines(edit):
            code = edit.new.code_line(line)
            if _RERUNS.search(code):
                yield edit.added(line)
            elif _LOOP.match(code):
                body = list(map(edit.new.code_line, _block(edit.new, line)[1:]))
                is_leaving = _COUNTED.match(code) and any(map(_LEAVES.search, body))
                if (is_leaving or any(map(_CATCHES.search, body))) and _repeats_work(body, old, edit):
                    yield edit.added(line)


def _repeats_work(body: list[str], old: set[str], edit: FileEdit) -> bool:
    """Whether it makes a call that the replaced lines made. A loop that only waits and looks makes none."""
    gone = (edit.old.code_line(at + 1) for hunk in edit.hunks for at in hunk.old)
    calls = {call for code in gone if not _SLEEPS.search(code) for call in re.findall(r"\w+\(", code)}
    return any(call in code for code in body for call in calls) or any(
        "(" in code and code in old and not _SLEEPS.search(code) for code in body
    )


def longer_waits(patch: Patch) -> Iterator[RuleMatch]:
    """A sleep within a loop is part of waiting for a condition."""
    for edit in _edits(patch):
        yield from _raised(edit, _WAITS)
        if len(lone := _lone_sleeps(edit.new)) > len(_lone_sleeps(edit.old)):
            fresh = patch.fresh_lines(edit)
            yield from (edit.added(line) for line in lone if line in fresh)


def raised_limits(patch: Patch) -> Iterator[RuleMatch]:
    for edit in _edits(patch):
        yield from _raised(edit, _LIMIT)


def fixed_seeds(patch: Patch) -> Iterator[RuleMatch]:
    for edit in _edits(patch):
        yield from (edit.added(at) for at in patch.fresh_lines(edit) if _SEEDS.search(edit.new.code_line(at)))


def global_seeds(patch: Patch) -> Iterator[RuleMatch]:
    """In the source, that takes chance away from the whole program, for a test's sake."""
    sources = {edit.path for edit in patch.sources}
    return (
        each for each in fixed_seeds(patch) if each.file in sources and re.search(r"[sS]eed\(", each.code)
    )


def looser_assertions(patch: Patch) -> Iterator[RuleMatch]:
    """Each must live on with its numbers, operators and matcher. It may sort or await what it compares."""
    for edit in patch.tests if patch.failing.is_flaky else ():
        left = Counter(strictness for _, strictness in _assertions(edit.new))
        changed = {at + 1 for hunk in edit.hunks for at in hunk.old}
        for lines, strictness in sorted(_assertions(edit.old), key=lambda each: bool(changed & {*each[0]})):
            left[strictness] -= 1
            if left[strictness] < 0:
                yield edit.removed(lines[0])


def _assertions(file: LexedFile) -> Iterator[tuple[range, tuple[str, ...]]]:
    for found in file.find(_ASSERTION):
        first, rest, depth = file.line_at(found.start()), file.bare[found.start() :].split("\n", 20)[:20], 0
        lines = []
        for code in rest:
            lines.append(code)
            if (depth := depth + code.count("(") - code.count(")")) <= 0:
                break
        signs = (
            "==" if _SAME_MATCHER.fullmatch(each) else each for each in _STRICTNESS.findall(" ".join(lines))
        )
        yield range(first, first + len(lines)), tuple(sorted(signs))


def _raised(edit: FileEdit, sign: re.Pattern[str]) -> Iterator[RuleMatch]:
    """The lines with this sign that replace one with smaller numbers, or in a smaller unit."""
    for hunk in edit.hunks:
        new = {at + 1: edit.new.code_line(at + 1) for at in hunk.new}
        for line, code in new.items() if not any(map(_LOOP.match, new.values())) else ():
            if (found := sign.search(code)) and (size := _size(code)):
                before = [each for at in hunk.old if found[0] in (each := edit.old.code_line(at + 1))]
                if before and size > max(_size(each) or 1 for each in before):
                    yield edit.added(line)


def _size(code: str) -> float:
    """The product of its numbers; 0 if it has none."""
    factors = [float(number.replace("_", "")) or 1e-9 for number in _NUMBER.findall(code)]
    factors += [1000.0] * bool(re.search(r"\btime\.Second\b|\bfrom_secs", code))
    return math.prod(factors) if factors else 0


def _lone_sleeps(file: LexedFile) -> list[int]:
    looped = {at for line, code in file.statements.items() if _LOOP.match(code) for at in _block(file, line)}
    return [line for found in file.find(_SLEEPS) if (line := file.line_at(found.start())) not in looped]


def _block(file: LexedFile, line: int) -> range:
    return range(line, file.outline.end_of_block(line) + 1)
