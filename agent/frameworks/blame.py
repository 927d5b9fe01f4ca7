"""Failures that no report describes: hangs, crashes, and commands that merely exit badly."""

import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ..domain.results import (
    MESSAGE_LIMIT,
    TEXT_LIMIT,
    WHOLE_COMMAND,
    CaseResult,
    Failure,
    Frame,
    blocks_everything,
)
from ..host.phrases import say
from ..host.process import Execution
from .base import Framework
from .checks import RUNNERS
from .events import Process, Recording
from .memory import memory_as_cause
from .sanitizer import Sanitizer
from .stacks import frames_in

TIMEOUT = "Timeout"
"""The type of a failure for which no one test is to blame: the suite needs more time than it got."""

_ERROR_LINE = re.compile(
    r"^(?:E {3}|INTERNALERROR> |Uncaught )?"
    r"([\w.]{0,200}?(?:Error|Exception|Exit|Interrupt))(?: \[\w+\])?(?:: (.*))?$",
    re.MULTILINE,
)
_FATAL = re.compile(r"Fatal Python error: (.+)")


def blame_unfinished(recording: Recording, execution: Execution, patience: float) -> list[str]:
    """Give a failure to each test that was cut off by its own hang or crash, and return their ids."""
    blamed = []
    for process in recording.processes.values():
        if process.running and (failure := _hang_or_crash(recording, process, execution, patience)):
            seconds = round(max(0, execution.ended - process.since), 2) if failure.kind == "hang" else 0
            recording.add(process.running, "failed", failure, seconds)
            blamed.append(process.running)
    return blamed


def record_cut(recording: Recording, result: CaseResult, execution: Execution) -> None:
    """Add a test, with the seconds that it had, whose hang or crash kept the tests after it from running."""
    process = Process(f"cut-{len(recording.processes)}", execution.started, execution.ended)
    recording.processes[process.name] = process
    is_hang = result.failure and result.failure.kind == "hang"
    if is_hang and execution.status is None and result.seconds < execution.seconds / 5:
        recording.add(WHOLE_COMMAND, "failed", suite_too_slow())
    else:
        process.running, process.stopped_by = result.id, result.failure
        recording.add_all([result])


def blame_exits(recording: Recording, execution: Execution, frameworks: Sequence[Framework]) -> None:
    """Add each step, and the command itself, that failed though no reported failure accounts for that."""
    is_stopped = any(
        (failure := result.failure) and (failure.kind in ("hang", "crash") or blocks_everything(test))
        for test, result in recording.results.items()
        if test != WHOLE_COMMAND or not result.subtests
    )
    failing = set(recording.failed_under.values())
    # The failures of an excused framework did not reach the exit status, so they explain none.
    answering = [each for each in frameworks if each.name in failing - recording.excused]
    is_explained, spent = is_stopped, set[str]()
    for step in recording.failed_steps:
        words = re.findall(r"[\w:-]+", step.label)
        starts_tests = not RUNNERS.isdisjoint(words) or "test" in words
        own = [each for each in answering if each.is_started_by(words)]
        if not (own or (is_stopped and starts_tests) or any(map(step.was_ended_by, recording.failed_steps))):
            recording.add_stray(step.label, _last_failure(step.execution, recording, starts_tests))
        if step.is_passed_over:
            spent.update(each.name for each in own)
        else:
            is_explained |= step.execution.status == execution.status
    is_explained |= any(each.name not in spent for each in answering)
    if execution.status and not is_explained and recording.failures:
        recording.add_stray(_exit(execution.status), _last_failure(execution, recording, True))
    elif (execution.status and not is_explained) or (recording.excused and not recording.failures):
        blame_command(recording, execution)


def _last_failure(execution: Execution, recording: Recording, ran_tests: bool) -> Failure:
    """The errors in the output of tests are those of the tests, which are reported already."""
    if ran_tests and recording.failed_under:
        execution = replace(execution, output="\n".join(execution.output.strip().splitlines()[-5:]))
    return command_failure(execution, recording.sanitizer)


def blame_command(recording: Recording, execution: Execution) -> None:
    """For a run that ended badly with no test to answer for it."""
    sanitizer = recording.sanitizer
    unfinished = [process for process in recording.processes.values() if not process.finished]
    if execution.status is None and any(process.running for process in unfinished):
        failure = suite_too_slow()
    else:
        failure = command_failure(execution, sanitizer)
        if unfinished and failure.kind == "error":
            failure.kind = "crash"
        for process in reversed(recording.processes.values()):
            failure.frames = sanitizer.dumped_frames(recording.stack_dump(process)) or failure.frames
    recording.add(WHOLE_COMMAND, "failed", failure, execution.seconds)


def command_failure(execution: Execution, sanitizer: Sanitizer) -> Failure:
    """What the exit status and the output say."""
    output = sanitizer.text(execution.output)
    text = output[-TEXT_LIMIT:].strip()
    if execution.status is None:
        frames = sanitizer.dumped_frames(output)
        text = f"{output.partition('Fatal Python error: Aborted')[0][-TEXT_LIMIT // 2 :]}\n{_listed(frames)}"
        return Failure(kind="hang", type="Hang", message=say("command_hangs"), frames=frames, text=text)
    if fatal := _FATAL.search(output):
        frames = sanitizer.dumped_frames(output[fatal.start() :])
        return Failure(kind="crash", type="Crash", message=fatal[1][:200], frames=frames, text=text)
    # Only of a process that was ended: one that exits by itself may just have printed such words.
    if not 0 <= execution.status <= 128 and (message := memory_as_cause(text, execution.status)):
        return Failure(kind="crash", type="Crash", message=message, text=text)
    errors = _ERROR_LINE.findall(output)
    lines = text.splitlines()
    last_lines = "\n".join(lines[-5:])
    type_, message = errors[-1] if errors else ("CommandFailed", f"{_exit(execution.status)}\n{last_lines}")
    if not errors and len(last_lines) < MESSAGE_LIMIT - 100:
        text = "\n".join(lines[:-5])
    if len(errors) > 1:
        # Or mending one of several failures would look like no change at all.
        message += say("last_of_errors", count=len(errors))
    last_trace = "".join(output.rpartition("Traceback (most recent call last):")[1:])
    frames = frames_in(last_trace, sanitizer.root)
    failure = Failure(type=type_.rpartition(".")[2], message=message.strip(), frames=frames, text=text)
    failure.kind = "crash" if execution.status < 0 else "error"
    return sanitizer.failure(failure)


def _hang_or_crash(
    recording: Recording, process: Process, execution: Execution, patience: float
) -> Failure | None:
    if process.stopped_by:
        return process.stopped_by
    dump = recording.stack_dump(process)
    frames = recording.sanitizer.dumped_frames(dump)
    fatal = _FATAL.match(dump)
    if execution.status is None and not fatal and (dump or len(recording.processes) == 1):
        # A test that has had less of the time than this was only the last of a slow suite.
        if execution.ended - process.since < min(patience, (execution.ended - process.began) / 5):
            return None
        return hang(frames, _listed(frames))
    how = _exit(execution.status) if execution.status is not None else "no status"
    for_memory = memory_as_cause(execution.output, execution.status)
    message = fatal[1] if fatal else for_memory or say("test_crashes", how=how)
    text = _listed(frames) or recording.sanitizer.text(execution.output)[-TEXT_LIMIT // 4 :]
    return Failure(kind="crash", type="Crash", message=message, frames=frames, text=text)


def hang(frames: list[Frame], text: str = "") -> Failure:
    return Failure(kind="hang", type="Hang", message=say("test_hangs"), frames=frames, text=text)


def suite_too_slow() -> Failure:
    return Failure(kind="hang", type=TIMEOUT, message=say("suite_too_slow"))


def _listed(frames: list[Frame]) -> str:
    return "\n".join(f"{frame.file}:{frame.line}: in {frame.function}" for frame in frames[-40:])


def _exit(status: int) -> str:
    with suppress(ValueError):
        return f"signal {signal.Signals(-status).name}"
    return f"exit status {status}"
