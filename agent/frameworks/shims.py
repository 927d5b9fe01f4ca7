"""Reaching a tool wherever the command starts it: a script of its name, first on PATH."""

import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .base import Folder, Suite
from .events import Recording

_LARGEST_OUTPUT = 2**28


@dataclass(frozen=True)
class Capture:
    """What one start of the tool printed."""

    output: str
    status: int | None
    """None if it never ended."""
    written: float
    """When it last printed, by the wall clock."""
    folder: Path
    arguments: list[str]
    """Where and how it was started. Only a Node program tells."""


class Shim:
    """`scripts/<tool>.sh` says which arguments the tool gets; `scripts/shim.sh` is what all share."""

    def __init__(self, suite: Suite, tool: str, script: str = "") -> None:
        self._tool, environment = tool, suite.environment
        self.program = shutil.which(tool, path=environment.inherited.get("PATH"))
        if not (self.program or suite.settings.wrapper):
            return  # The command must find the tool missing, as it does without us.
        folder = environment.folder / f"{tool}-shim"
        folder.mkdir()
        head = f"#!/bin/sh\ntool={tool} shims={shlex.quote(str(folder))}\n"
        (folder / tool).write_text(head + shell_source("nested", "shim", script or tool))
        (folder / tool).chmod(0o755)
        environment.path.insert(0, str(folder))

    def variables(self, folder: Path, **plan: str) -> dict[str, str]:
        """The script finds each part of the plan in a shell variable of that name."""
        lines = (f"{name}={shlex.quote(value)}\n" for name, value in plan.items())
        (folder / f"{self._tool}.plan").write_text("".join(lines))
        return {"DEBUGLOOP_CAPTURES": str(folder)}

    def captures(self, recording: Recording) -> Iterator[Capture]:
        for capture in captures_of(self._tool, recording):
            recording.heard_from(self._tool)
            yield capture

    def running(self, recording: Recording, tests_in: Callable[[str], list[str]]) -> list[str]:
        """The tests under way, by what the starts of the tool that have not ended have printed."""
        unended = (each for each in self.captures(recording) if each.status is None)
        return [test for each in unended for test in tests_in(each.output)]


def starter(folder: Path, program: str) -> Path:
    """Where a run may have a script that goes before this program, however a step names it."""
    return folder / f"start-{program.rpartition('/')[2][:100]}"


def captures_of(tool: str, recording: Recording) -> Iterator[Capture]:
    """In their order. `scripts/shim.sh` writes them, and so does `node/reporters/outside.cjs`."""
    for file in sorted(recording.folder.glob(f"{tool}-*/output"), key=os.path.getmtime):
        if file.with_name("excused").exists():
            recording.excused.add(tool)
        status, started = _text(file.with_name("status")).strip(), _text(file.with_name("started"))
        folder, *arguments = started.split("\0")
        yield Capture(
            _text(file),
            int(status) if status.isdecimal() else None,
            file.stat().st_mtime,
            recording.sanitizer.root / folder,
            arguments,
        )


def _text(file: Path) -> str:
    with suppress(FileNotFoundError), file.open(errors="replace") as opened:
        return opened.read(_LARGEST_OUTPUT)
    return ""


def shell_source(*names: str) -> str:
    return "".join((Path(__file__).with_name("scripts") / f"{name}.sh").read_text() for name in names)


def manifests(workspace: Folder, name: str) -> list[Path]:
    """The copy's files of this name in the project's folder, below it, and above it."""
    above = (folder / name for folder in workspace.root.parents if folder.is_relative_to(workspace.top))
    inside = (workspace.root / file for file in workspace.files() if f"/{file}".endswith(f"/{name}"))
    return [*inside, *filter(Path.is_file, above)]
