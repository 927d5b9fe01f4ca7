"""Reading what `cargo test` printed: the compiler's messages as JSON, and the harness's as text."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ...domain.results import BUILD, WHOLE_COMMAND, CaseResult, Failure, Frame, Status
from ...host.phrases import say
from ...host.process import Execution
from ..blame import hang, record_cut
from ..events import Recording
from ..shims import Capture

_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
# Not at the start of a line, since a test that ends the process leaves its own line open.
_PROGRAM = re.compile(r"(?:     Running (?:unittests )?(?:\S.* \()?([^\n()]+)\)?|   Doc-tests \S+)\n")
_TEST = re.compile(
    r"(?:^test |test (?=[\w:#]+ [.-]))(.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. ",
    re.MULTILINE,
)
_VERDICT = re.compile(r"(?:(ok|FAILED)|^(ignored)(?:, .*)?)$", re.MULTILINE)
_FAILED = re.compile(r"^    (.+?)(?: - (?:should panic|compile fail|compile))?$", re.MULTILINE)
_FAILURES = re.compile(r"^failures:\n((?:    .+\n)+)\ntest result: ", re.MULTILINE)
_HAS_RUN = re.compile(r"^test result: .*\b[1-9]\d* (?:passed|failed)", re.MULTILINE)
_END_OF_TESTS = re.compile(r"\n\n(?:failures:|successes:|test result: )")
_SAID = re.compile(
    r"^---- (.+) stdout ----\n((?s:.*?))(?=^---- .+ stdout ----$|^failures:$|\Z)", re.MULTILINE
)
_PANIC = re.compile(
    r"^thread .* panicked at (?:'((?s:.*?))', )?(.+?):(\d+):\d+:?\n"
    r"((?s:.*?))(?=^stack backtrace:|^note: run with|\Z)",
    re.MULTILINE,
)
_CALL = re.compile(r"^ +\d+: (.+)\n +at (.+?):(\d+)", re.MULTILINE)
_BACKTRACE = re.compile(r"(?m)^stack backtrace:\n(?: +(?:\d+:|at) .*\n)*|^note: (?:Some details|run with).*")
_POINTER = re.compile(r"^ *--> (.+?):(\d+):\d+", re.MULTILINE)
_DOC_TEST = re.compile(r"(.+?) - .*\(line (\d+)\)")
_BAD_USAGE = re.compile(
    r"^Usage: |^error: (?:no .*target|package ID spec|could not find `Cargo)", re.MULTILINE
)


class _Target(BaseModel):
    src_path: str = ""


class _Diagnostic(BaseModel):
    level: str = ""
    rendered: str | None = None


class _Message(BaseModel):
    reason: str
    manifest_path: str = ""
    target: _Target = _Target()
    executable: str | None = None
    message: _Diagnostic = _Diagnostic()
    success: bool = False


class Reader:
    def __init__(
        self, capture: Capture, execution: Execution, recording: Recording, one_thread: bool = False
    ) -> None:
        self._one_thread = one_thread
        self._capture, self._execution, self._recording = capture, execution, recording
        self._sanitizer, self._root = recording.sanitizer, recording.sanitizer.root
        self._messages: list[_Message] = []
        lines = []
        for line in capture.output.split("\n"):
            if line.startswith('{"reason":'):
                with suppress(ValidationError):
                    self._messages.append(_Message.model_validate_json(line))
            else:
                lines.append(line)
        self._text = "\n".join(lines)

    def read(self) -> None:
        if _HAS_RUN.search(self._text) and not (_PROGRAM.search(self._text) and _TEST.search(self._text)):
            # The harness has no stable report to fall back on, so only the exit status tells.
            self._recording.frameworks.discard("cargo")
            return
        if not any(each.success for each in self._messages):
            if self._capture.status and not _BAD_USAGE.search(self._text):
                self._add_build_error()
            return
        self._recording.completed.add(BUILD)
        built = {Path(each.executable).name: each for each in self._messages if each.executable}
        parts = _PROGRAM.split(self._text)[1:]
        for number, (program, output) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
            is_stopped = self._capture.status is None and 2 * number == len(parts)
            self._add_program(built.get(Path(program or "").name), output, is_stopped)

    def _add_build_error(self) -> None:
        errors = [each for each in self._messages if each.message.level.startswith("error")]
        rendered = dict.fromkeys((each.message.rendered or "").strip() for each in errors)
        said = "\n".join(each for each in rendered if not each.startswith("error: aborting"))
        said = said or "".join(self._text.partition("error")[1:]).strip() or self._text
        folders = [Path(each.manifest_path).parent for each in errors[:1]]
        places = (self._frame(file, line, "", folders) for file, line in _POINTER.findall(said))
        self._recording.add_build_error(BUILD, re.sub(r"(?m)^ *\|\n", "", said), places)

    def _add_program(self, built: _Message | None, output: str, is_stopped: bool) -> None:
        """One test program, or with nothing `built` a crate's doc tests."""
        crate = os.path.relpath(built.target.src_path, self._root) if built else ""
        folders = [Path(each.manifest_path).parent for each in ([built] if built else self._messages)]
        # Doc tests come in two batches, each with a summary of its own.
        batches = re.split(r"(?m)^running \d+ tests?$", output)[1:]
        if built and not batches and not is_stopped:
            self._add_without_harness(crate, output, folders)
        for batch in batches:
            listing, *rest = _END_OF_TESTS.split(batch, maxsplit=1)
            accounts, parts = dict(_SAID.findall("".join(rest))), _TEST.split(listing)[1:]
            printed = dict(zip(parts[::2], parts[1::2], strict=True))
            # On one thread a test is named before it runs, and on several only with its verdict.
            cut = parts[-2] if not rest and parts and not _VERDICT.search(parts[-1]) else None
            if not (rest or is_stopped or self._one_thread):
                # What a dying thread prints can land in the middle of another test's verdict.
                cut, printed = None, {name: said for name, said in printed.items() if _VERDICT.search(said)}
            failed = _FAILED.findall("".join(_FAILURES.findall(batch)[-1:]))
            for name in dict.fromkeys([*printed, *failed]):
                verdicts, place = _VERDICT.findall(printed.get(name, "")), self._place(name, crate, folders)
                status = _STATUS["".join(verdicts[-1])] if verdicts and name not in failed else "failed"
                result = CaseResult(id=f"{crate}::{name}" if crate else name, status=status, file=place.file)
                if name == cut:
                    self._add_cut(result, [place], printed[name], is_stopped)
                    continue
                if status == "failed":
                    result.failure = self._failure(
                        accounts.get(name) or printed.get(name, ""), place, folders
                    )
                self._recording.add_all([result])
            if not rest and cut is None:
                frames = [Frame(file=crate, line=1)] if crate else []
                said = _VERDICT.split(parts[-1])[-1] if parts else listing
                self._add_cut(CaseResult(id=WHOLE_COMMAND, status="failed"), frames, said, is_stopped)
                self._recording.is_cut_among_threads = any(
                    each.running == WHOLE_COMMAND for each in self._recording.processes.values()
                )

    def _add_cut(self, result: CaseResult, frames: list[Frame], printed: str, is_stopped: bool) -> None:
        crash = Failure(kind="crash", type="Crash", message=say("test_exits"), frames=frames)
        crash.text = re.sub(r"(?m)^ *process didn't exit.*` |^error: .*rerun.*", "", printed).strip()
        result.failure = self._sanitizer.failure(hang(frames) if is_stopped else crash)
        result.seconds = max(0, time.time() - self._capture.written) * is_stopped
        record_cut(self._recording, result, self._execution)

    def _add_without_harness(self, crate: str, output: str, folders: list[Path]) -> None:
        """Such a program is one test, and only its exit status tells."""
        has_failed = "error: test failed" in output
        failure = self._failure(output, Frame(file=crate, line=1), folders) if has_failed else None
        self._recording.add(f"{crate}::main", "failed" if has_failed else "passed", failure)

    def _failure(self, account: str, test: Frame, folders: list[Path]) -> Failure:
        panics = list(_PANIC.finditer(account))
        if not panics:
            failure = Failure(type="Failed", message=_BACKTRACE.sub("", account).strip(), frames=[test])
            return self._sanitizer.failure(failure)
        panic = panics[0]
        message = (panic[1] or panic[4]).strip()
        calls = _CALL.findall(account[panic.end() : panics[1].start() if panics[1:] else None])
        steps = [(file, line, _function(name)) for name, file, line in calls if "{{closure}}" not in name]
        frames = [self._frame(*step, folders) for step in steps[::-1]]
        frames = [frame for frame in frames if frame.in_project]
        origin = self._frame(panic[2], panic[3], "", folders)
        # In a doc test the panic's own line is that of the example after rustdoc has wrapped it.
        if not test.function:
            frames.insert(0, test)
        elif origin.in_project and not any((origin.file, origin.line) == (f.file, f.line) for f in frames):
            frames.append(origin)
        text = _BACKTRACE.sub("", account[: panic.start()] + account[panic.end() :]).strip()
        kind = "assertion" if message.startswith("assertion") else "panic"
        return self._sanitizer.failure(
            Failure(type=kind, message=message, frames=frames or [test], text=text)
        )

    def _place(self, name: str, crate: str, folders: list[Path]) -> Frame:
        """Where the test is written, as far as its modules lead."""
        if not crate:
            found = _DOC_TEST.match(name)
            return self._frame(found[1], found[2], "", folders) if found else Frame(file="", line=1)
        *modules, function = name.split("::")
        file = self._root / crate
        folder = file.parent
        for module in modules:
            folder /= module
            file = next(filter(Path.is_file, (folder.with_suffix(".rs"), folder / "mod.rs")), file)
        text = ""
        with suppress(OSError):
            text = file.read_text(errors="replace")
        starts = [found.start() for found in re.finditer(rf"\bfn {re.escape(function)}\s*\(\s*\)", text)]
        return self._frame(str(file), str(text.count("\n", 0, starts[-1] if starts else 0) + 1), function, [])

    def _frame(self, file: str, line: str, function: str, folders: list[Path]) -> Frame:
        """A path starts at its package's folder, or at that of the workspace around it."""
        starts = [*folders[:1], *(folders[0].parents if folders else ())]
        paths = (start / file for start in ([self._root, *folders] if len(folders) > 1 else starts))
        return self._sanitizer.frame(str(next(filter(Path.is_file, paths), file)), int(line), function)


def running_in(output: str) -> list[str]:
    """On one thread a test is named as it starts, and on several once it has run for a minute."""
    batch = re.split(r"(?m)^running \d+ tests?$", output)[-1]
    parts = _TEST.split(batch)[1:]
    if parts and not _VERDICT.search(parts[-1]):
        return [parts[-2]]
    return [name for name in re.findall(r"(?m)^test (.+) has been running for", batch) if name not in parts]


def _function(symbol: str) -> str:
    return re.sub(r"::(?:h[0-9a-f]{16}|<.*>)$", "", symbol).rpartition("::")[2]
