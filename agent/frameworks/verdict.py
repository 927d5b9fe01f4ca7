"""What a change did, from the runs before and after it. This is the only rule for success."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..domain.results import (
    BUILD_ERROR,
    UNEXPECTED_PASS,
    UNEXPLAINED,
    WHOLE_COMMAND,
    CaseResult,
    Comparison,
    Failure,
    SuiteRun,
    blocks_everything,
    linter_of,
)
from ..domain.text import clip, counted, headline
from ..host.phrases import say
from .identity import new_ids

COMPILER_MESSAGE_LIMIT = 800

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
    """Those given, under their present ids, with those behind a mended import error and any new failure."""
    failing: list[str]
    """The targets that do not pass."""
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
    if failure.type == BUILD_ERROR:
        message = re.sub(r"(?m)^ *\d* \|.*\n?", "", message)  # The source that it quotes, with line numbers.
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
    """`passed` means that every target ran and passed, and that nothing is wrong that was not before.

    `partial` means that `after` ran the targets only. Tests in `ignore` are known to vary by chance.
    """
    moved = {} if partial else new_ids(before, after, ignore)
    before, targets = _under_new_ids(before, moved), [moved.get(test, test) for test in targets]
    ignored = set(ignore).difference(targets, moved.values())
    varying = {_function(test) for test in ignore if "[" in test and test not in after.results}

    now = [each for test in targets for each in _successors(test, before, after)]
    watched = [test for test in (targets if partial else before.results) if test in before.results]
    newly = [test for test in after.having("failed") if not _failed(before, test)]
    caused = {test: why for test in newly if test not in ignored and (why := _caused(before, after, test))}
    broken = {
        test: harm
        for test in watched
        if test not in ignored and (test in after.results or _function(test) not in varying)
        if (harm := _harm(before, after, test))
    }
    broken |= {test: _state(after, test) for test in now if not partial and _is_lost(before, after, test)}
    fresh = [test for test in newly if test not in ignored and (linter_of(test) or not before.passed(test))]
    fresh = [test for test in fresh if test not in caused]
    is_explained = any(test != WHOLE_COMMAND for test in newly)
    broken |= caused
    if not partial and not broken and (harm := _harm_to_command(before, after, is_explained)):
        broken[WHOLE_COMMAND] = harm
    now = list(dict.fromkeys([*now, *fresh]))
    failing = [test for test in now if test in broken or not after.passed(test)]
    passing = len(now) - len(failing)
    further = [test for test in failing if _got_further(before, after, test)]
    changed = further or [test for test in failing if _error(before, test) != _error(after, test)]
    gained = passing > sum(map(before.passed, targets))

    result: Comparison
    if caused:
        result, detail = "regression", next(iter(caused.values()))
    elif broken:
        result, detail = (
            "regression",
            say("breaks", tests=counted(len(broken), "test"), state=next(iter(broken.values()))),
        )
    elif not failing and not after.unreached and (after.finished or not before.finished):
        result, detail = "passed", say("all_pass")
    elif not failing:
        missed = (
            say("tests_unreached", unreached=counted(after.unreached, "test"))
            if after.unreached
            else say("run_cut")
        )
        result, detail = "new_error", say("pass_but", missed=missed)
    elif changed or gained:
        result, detail = (
            "new_error",
            say("some_pass", passing=passing, count=len(now), state=_state(after, (changed or failing)[0])),
        )
    else:
        result, detail = "same_error", say("same_error", state=_state(after, failing[0]))
    mended = not set(targets) <= set(now)
    progress = not broken and (gained or mended or bool(further))
    new_hang = any(_hangs(after, test) and not _hangs(before, test) for test in after.results)
    return Verdict(result, list(broken), now, failing, progress, new_hang, detail)


def clears(before: SuiteRun, after: SuiteRun, tests: Sequence[str]) -> bool:
    """Whether these failures of `before` all pass in `after`, whatever became of the others."""
    moved = new_ids(before, after)
    before = _under_new_ids(before, moved)
    now = [each for test in tests for each in _successors(moved.get(test, test), before, after)]
    return all(
        after.passed(test) and not (test in before.results and _harm(before, after, test)) for test in now
    )


def stale_marks(run: SuiteRun, tests: Sequence[str]) -> list[str]:
    """Those of the tests that fail only because they pass, being marked as certain to fail."""
    return [test for test in tests if (failure := run.failure_of(test)) and failure.type == UNEXPECTED_PASS]


def _under_new_ids(run: SuiteRun, moved: dict[str, str]) -> SuiteRun:
    if not moved:
        return run
    results = {moved.get(test, test): each for test, each in run.results.items()}
    return SuiteRun.model_construct(None, **{**dict(run), "results": results})


def _harm(before: SuiteRun, after: SuiteRun, test: str) -> str:
    """How a test of `before` is worse off, if it is. A pass on a retry blames no edit."""
    old, new = before.results[test], after.results.get(test)
    if test == WHOLE_COMMAND and new is None:
        return "" if old.status != "passed" or after.passed(test) else _state(after, test)
    if new is None and test.strip("()") in before.completed and test.strip("()") in after.completed:
        return ""  # A linter that was clean has spoken, and each diagnostic is judged by itself.
    if old.status in ("passed", "flaky") and (new is None or new.status == "skipped"):
        return _state(after, test)
    if old.status == "passed" and new and new.status == "failed":
        return _state(after, test)
    return _harm_to_subtests(test, old, new) if new else ""


def _caused(before: SuiteRun, after: SuiteRun, test: str) -> str:
    """Why a new failure is the change's doing, if it is one of a build or a linter that had no such fault."""
    failure = after.failure_of(test)
    if failure and failure.type == BUILD_ERROR and test in before.completed:
        return say("breaks_build", message=clip(failure.message, COMPILER_MESSAGE_LIMIT))
    if linter_of(test) in before.completed and not _was_unparsed(before, test.partition("::")[0]):
        return say("adds_diagnostic", state=_state(after, test))
    return ""


def _was_unparsed(run: SuiteRun, file: str) -> bool:
    failures = (run.failure_of(test) for test in run.within(file) if linter_of(test))
    return any(failure and failure.kind == "collection" for failure in failures)


def _harm_to_subtests(test: str, old: CaseResult, new: CaseResult) -> str:
    for name, status in old.subtests.items():
        if (status, now := new.subtests.get(name)) in (
            ("passed", "failed"),
            ("passed", "skipped"),
            ("failed", "skipped"),
        ):
            return say("subtest_harmed", name=name, test=test, now=now)
    was, left = (sum(status != "skipped" for status in each.subtests.values()) for each in (old, new))
    return (
        say("subtests_lost", test=test, left=left, was=was) if new.status != "failed" and left < was else ""
    )


def _is_lost(before: SuiteRun, after: SuiteRun, target: str) -> bool:
    """A failing test has gone from a run that nothing kept from reaching it."""
    failure = before.failure_of(target)
    is_test = failure is not None and failure.kind != "collection" and not blocks_everything(target)
    is_gone = target not in after.results and not after.passed(target)
    return is_test and is_gone and after.finished and not after.cause_of(target)


def _harm_to_command(before: SuiteRun, after: SuiteRun, is_explained: bool) -> str:
    """What went wrong outside any test: in a tool that writes no report, or in the tests' own files."""
    if altered := sorted(set(after.altered) - set(before.altered)):
        return say("changes_test_code", path=altered[0])
    if before.exit_status == 0 and after.exit_status and not is_explained:
        return say("command_now_fails", exit_status=after.exit_status, output=after.output[-600:].strip())
    return ""


def _failed(run: SuiteRun, test: str) -> bool:
    return test in run.results and run.results[test].status == "failed"


def _successors(target: str, before: SuiteRun, after: SuiteRun) -> list[str]:
    """The tests that a failure to import or to start had hidden, once it is mended; else the target."""
    failure = before.failure_of(target)
    if target in after.results or not failure or linter_of(target):
        return [target]
    if "::" in target and failure.kind != "collection":
        return [target]
    behind = after.within("." if blocks_everything(target) else target)
    if file := before.results[target].file:
        behind = [*behind, *after.within(file)]
    if failure.type == UNEXPLAINED:
        return [test for test in behind if after.results[test].status != "skipped"] or [WHOLE_COMMAND]
    uncovered = [
        test
        for test in dict.fromkeys(behind)
        if test not in before.results and after.results[test].status != "skipped"
    ]
    # Another failure that stops everything has mended nothing.
    return (
        [target] if any(map(blocks_everything, uncovered)) and len(uncovered) == 1 else uncovered or [target]
    )


def _function(test: str) -> str:
    return test.partition("[")[0]


def _error(run: SuiteRun, test: str) -> str:
    failure = run.cause_of(test)
    return signature(failure) if failure else run.results[test].status if test in run.results else ""


def _state(run: SuiteRun, test: str) -> str:
    if failure := run.cause_of(test):
        frames = [frame for frame in failure.frames if frame.in_project]
        place = say("place", file=frames[-1].file, line=frames[-1].line) if frames else ""
        return say(
            "test_fails", test=test, place=place, type=failure.type, message=headline(failure.message, 200)
        )
    if test in run.results:
        return say("test_skipped", test=test)
    # Go and cargo run nothing more of a package after one test has ended its process.
    cut = [each for each in run.results if (why := run.failure_of(each)) and why.kind in ("crash", "hang")]
    return " ".join(
        [say("test_gone", test=test), *(_state(run, each) for each in cut[:1] if not run.finished)]
    )


def _hangs(run: SuiteRun, test: str) -> bool:
    failure = run.failure_of(test)
    return failure is not None and failure.kind == "hang"


def _got_further(before: SuiteRun, after: SuiteRun, test: str) -> bool:
    """Whether it now fails at a later line of the test itself, or has got past its set-up."""
    old, new = before.failure_of(test), after.failure_of(test)
    if not (old and new and old.frames and new.frames) or linter_of(test) or new.type == BUILD_ERROR:
        return False
    was, now = old.frames[0], new.frames[0]
    if (was.file, was.function) == (now.file, now.function):
        return now.line > was.line and now.file == (after.results[test].file or now.file)
    return now.function == _function(test).rpartition("::")[2]
