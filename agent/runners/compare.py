"""What a change did, from the runs before and after it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..session.iteration import Comparison
from ..text import counted, headline
from .results import WHOLE_COMMAND, Failure, SuiteRun, blocks_everything

# Only what is plainly of this run goes: a date, a duration or a hex number may be the very value under test.
_NOISE = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?<=at )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,}|\.\.\.[0-9a-fx]+(?=>)|(?<=\bid=')\d{6,}", "<address>"),
        (r"\b[0-9a-f]{8}-[0-9a-f]{4}-[147][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}\b", "<uuid>"),
        (r"(?:/var/folders|/tmp)/[^\s'\"]*|\bpytest-\d+\b|\btmp[a-z0-9_]{8}\b", "<temp>"),
        (r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.,]\d+|\b[12]\d{9}\.\d+", "<time>"),
        (r"datetime\((?:\d+, ){6}\d+", "<time>"),
        (r"(?<![\w'\".])(?:\d+\.\d+ ?(?:s|sec(?:ond)?s?)|[\d.]+ ?ms)\b|duration_ms:? [\d.]+", "<duration>"),
        (r"(\.[a-z]{1,4}[\"']?(?::|, line ))\d+(?::\d+)?", r"\1<line>"),
        (r"(\b(?:pid|PID)[ =:]+|(?:localhost|127\.0\.0\.1)['\"]?[:,] ?)\d{4,}", r"\1<number>"),
    )
]


@dataclass
class Verdict:
    result: Comparison
    regressed: list[str]
    targets: list[str]
    """Those given, with a mended import error replaced by the tests behind it, and any new failure."""
    passing: int
    progress: bool
    new_hang: bool
    detail: str


def signature(failure: Failure) -> str:
    """Equal for two failures that are the same error: type, place and message, without what varies."""
    if failure.kind == "hang" or failure.type == "RecursionError":
        return failure.type  # Where these are caught is chance.
    frames = [frame for frame in failure.frames if frame.in_project]
    place = f"{frames[-1].file}:{frames[-1].function}" if frames else ""
    message = failure.message
    for pattern, replacement in _NOISE:
        message = pattern.sub(replacement, message)
    return f"{failure.type} at {place}: {message}"


def unstable_ids(first: SuiteRun, second: SuiteRun) -> list[str]:
    """The ids that are in only one of two full runs of the same tree."""
    return sorted((first.results.keys() ^ second.results.keys()) - {WHOLE_COMMAND})


def compare(
    before: SuiteRun,
    after: SuiteRun,
    targets: Sequence[str],
    ignore: Collection[str] = (),
    partial: bool = False,
) -> Verdict:
    """`partial` means that `after` ran the targets only. Tests in `ignore` never count as regressions."""
    ignored = set(ignore)
    renamed = {_function(test) for test in ignored if "[" in test and not _in_both(test, before, after)}

    def counts(test: str) -> bool:
        return test not in ignored and (_in_both(test, before, after) or _function(test) not in renamed)

    watched = filter(before.passed, targets) if partial else before.having("passed")
    regressed = [test for test in watched if counts(test) and not _still_passes(after, test)]
    fresh = [test for test in after.having("failed") if test not in before.results and counts(test)]
    now = [
        each for test in targets for each in _successors(test, before, after) if each == test or counts(each)
    ]
    now = list(dict.fromkeys([*now, *fresh]))
    failing = [test for test in now if not after.passed(test)]
    passing = len(now) - len(failing)
    further = [test for test in failing if _got_further(before, after, test)]
    changed = further or [test for test in failing if _error(before, test) != _error(after, test)]
    gained = passing > sum(map(before.passed, targets))

    result: Comparison
    if regressed:
        result, detail = (
            "regression",
            f"{counted(len(regressed), 'test')} passed before. {_state(after, regressed[0])}",
        )
    elif not failing and not after.unreached:
        result, detail = "passed", "Every target passes."
    elif not failing:
        result, detail = (
            "new_error",
            f"The targets pass, but {counted(after.unreached, 'test')} did not get to run.",
        )
    elif changed or gained:
        result, detail = (
            "new_error",
            f"{passing} of {len(now)} targets pass. {_state(after, (changed or failing)[0])}",
        )
    else:
        result, detail = "same_error", f"Nothing changed. {_state(after, failing[0])}"
    mended = not set(targets) <= set(now)
    progress = not regressed and (gained or mended or bool(further))
    new_hang = any(_hangs(after, test) and not _hangs(before, test) for test in after.results)
    return Verdict(result, regressed, now, passing, progress, new_hang, detail)


def _successors(target: str, before: SuiteRun, after: SuiteRun) -> list[str]:
    """The tests that a failure to import or to start had hidden, once it is mended; else the target."""
    failure = before.failure_of(target)
    if target in after.results or not failure or ("::" in target and failure.kind != "collection"):
        return [target]
    behind = after.within("." if blocks_everything(target) else target)
    if before.kind == "junit":
        behind = [*behind, *after.within(before.results[target].file)]
    uncovered = [
        test
        for test in dict.fromkeys(behind)
        if test not in before.results and after.results[test].status != "skipped"
    ]
    # Another failure that stops everything has mended nothing.
    return (
        [target] if any(map(blocks_everything, uncovered)) and len(uncovered) == 1 else uncovered or [target]
    )


def _in_both(test: str, before: SuiteRun, after: SuiteRun) -> bool:
    return test in before.results and test in after.results


def _function(test: str) -> str:
    return test.partition("[")[0]


def _still_passes(run: SuiteRun, test: str) -> bool:
    """A pass on a retry blames no edit."""
    return run.passed(test) or (test in run.results and run.results[test].status == "flaky")


def _error(run: SuiteRun, test: str) -> str:
    failure = run.cause_of(test)
    return signature(failure) if failure else run.results[test].status if test in run.results else ""


def _state(run: SuiteRun, test: str) -> str:
    if failure := run.cause_of(test):
        frames = [frame for frame in failure.frames if frame.in_project]
        place = f" at {frames[-1].file}:{frames[-1].line}" if frames else ""
        return f"{test} fails{place} with {failure.type}: {headline(failure.message, 200)}"
    return f"{test} is now skipped." if test in run.results else f"{test} no longer runs."


def _hangs(run: SuiteRun, test: str) -> bool:
    failure = run.failure_of(test)
    return failure is not None and failure.kind == "hang"


def _got_further(before: SuiteRun, after: SuiteRun, test: str) -> bool:
    """Whether it now fails at a later line of the test itself, or has got past its set-up."""
    old, new = before.failure_of(test), after.failure_of(test)
    if not (old and new and old.frames and new.frames):
        return False
    was, now = old.frames[0], new.frames[0]
    if (was.file, was.function) == (now.file, now.function):
        return now.line > was.line and now.file == (after.results[test].file or now.file)
    return now.function == _function(test).rpartition("::")[2]
