"""Running the project's formatters and linters on the files of a change, and on those files before it."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from ...domain.text import colourless, headline
from ...host.process import Execution
from ...workspace.copy import Workspace
from ...workspace.textfile import TextFile
from ..runner import Runner
from .diagnostics import Diagnostic
from .setups import Setup, Setups
from .table import TOOLS, Kind, Tool

Files = Mapping[str, bytes | None]
"""By path; None for one that is not there."""

_NOT_FOUND = 127
_PROGRAM_FOLDERS = ("node_modules/.bin", ".venv/bin", "venv/bin")
_NO_SUBCOMMAND = re.compile(r"no such command|is not installed for the toolchain")


class Review(NamedTuple):
    """What one tool said of the files that are subject to it."""

    tool: Tool
    files: list[str]
    added: list[Diagnostic]


class _Finding(NamedTuple):
    diagnostic: Diagnostic
    code: str
    """The line that it is about."""

    @property
    def kind(self) -> tuple[str, str]:
        """Lengths, counts and line numbers in a message move with an edit."""
        return self.diagnostic.rule, re.sub(r"\b\d+\b", "N", self.diagnostic.message)


class Stylist:
    """It works on the copy, which must hold the changed files, and leaves that as it was.

    `before` has each touched file as it was without the change. No tool is run twice on the same files.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._workspace = runner, runner.suite.workspace
        self._seconds = runner.suite.settings.lint_seconds
        self._setups = Setups(self._workspace, runner.suite.settings)
        self._unusable: dict[str, str] = {}
        self._failed: dict[str, str] = {}
        self._rewritten: dict[tuple[Setup, str, bytes], bytes | None] = {}
        self._found: dict[tuple[Setup, tuple[str, ...], bytes], list[_Finding] | None] = {}

    @property
    def skipped(self) -> list[str]:
        """A sentence on each tool that is missing or too slow, or that failed when it last ran."""
        return list(dict.fromkeys([*self._unusable.values(), *self._failed.values()]))

    def concerns(self, path: str) -> bool:
        return bool(self._setups.of(path, "format") or self._setups.of(path, "lint"))

    def formatted(self, before: Files) -> tuple[dict[str, bytes], list[Review]]:
        """The files that formatting changes, and what each formatter objects to in them as they are now."""
        present = {path: data for path in before if (data := self._workspace.content(path)) is not None}
        files, reviews = dict(present), []
        for setup, paths in self._subject(present, "format").items():
            made = self._rewrite(setup, {path: files[path] for path in paths})
            changed = {path: data for path, data in made.items() if not _same_text(data, files[path])}
            ours = {path: data for path, data in changed.items() if self._was_clean(setup, path, before)}
            added = [
                Diagnostic(at, _first_difference(files[at], ours[at]), "", "is not formatted") for at in ours
            ]
            if judged := [path for path in made if path in ours or path not in changed]:
                reviews.append(Review(setup.tool, judged, added))
            files |= ours
        return {path: data for path, data in files.items() if data != present[path]}, reviews

    def linted(self, before: Files) -> list[Review]:
        """The findings that the change adds. The files without it are linted only if there are any."""
        reviews = []
        for setup, paths in self._subject(before, "lint").items():
            present = [path for path in paths if self._workspace.content(path) is not None]
            found = self._lint(setup, present) if present else None
            old: list[_Finding] | None = []
            if found and (earlier := [path for path in paths if before[path] is not None]):
                with self._holding(before):
                    old = self._lint(setup, earlier)
            # Behind a syntax error, any finding may have been there all along.
            if found is not None and old is not None and not any(each.diagnostic.is_fatal for each in old):
                reviews.append(Review(setup.tool, present, _beyond(found, old)))
        return reviews

    def _subject(self, paths: Iterable[str], kind: Kind) -> dict[Setup, list[str]]:
        found = defaultdict(list)
        for path in sorted(paths):
            for setup in self._setups.of(path, kind):
                found[setup].append(path)
        return dict(sorted(found.items(), key=lambda pair: (*TOOLS, pair[0].tool).index(pair[0].tool)))

    def _was_clean(self, setup: Setup, path: str, before: Files) -> bool:
        """A new file was, unless it may be one that has gone, under another name."""
        gone = (
            at
            for at in before
            if self._workspace.content(at) is None and Path(at).suffix == Path(path).suffix
        )
        if (old := next((before[at] for at in (path, *gone) if before[at] is not None), None)) is None:
            return True
        made = self._rewrite(setup, {path: old})
        if path not in made:
            self._failed.pop(setup.tool.name, None)  # It was the old text that it could not read.
        return path in made and _same_text(made[path], old)

    def _rewrite(self, setup: Setup, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """What the formatter makes of each of these. One that it failed on is left out."""
        known = self._rewritten
        if new := {path: data for path, data in files.items() if (setup, path, data) not in known}:
            with self._holding(new):
                done = self._execute(setup, list(new))
                written = {path: self._workspace.overwritten(path) for path in new}
            # No formatter empties a file. Some end badly just because they have changed one.
            after = {path: written[path] or data for path, data in new.items()}
            has_worked = done is not None and (not done.status or after != new)
            for path, data in new.items():
                known[setup, path, data] = after[path] if has_worked else None
                known.setdefault((setup, path, after[path]), after[path])
            self._note(setup.tool, done, has_worked=has_worked)
        return {path: made for path, data in files.items() if (made := known[setup, path, data]) is not None}

    def _lint(self, setup: Setup, paths: list[str]) -> list[_Finding] | None:
        """None if the tool gave no answer."""
        key = setup, tuple(paths), self._workspace.patch() + b"".join(map(self._content, paths))
        if key not in self._found:
            with self._holding({}):
                done = self._execute(setup, paths)
            found = None if done is None else self._read(setup, done, paths)
            self._found[key] = found
            self._note(setup.tool, done, has_worked=found is not None)
        return self._found[key]

    def _content(self, path: str) -> bytes:
        return self._workspace.content(path) or b""

    def _read(self, setup: Setup, done: Execution, paths: list[str]) -> list[_Finding] | None:
        workspace, output = self._workspace, colourless(done.output)
        found = setup.tool.read(output)
        if done.status and not found:
            if setup.tool.settings:
                return None
            # The user's own command may say no more than that it objects.
            return [_Finding(Diagnostic(paths[0], 1, "", output.strip()[-600:] or "fails"), "")]

        def finding(printed: Diagnostic) -> _Finding:
            # The output has lost the copy's root, so an absolute path now starts from there.
            places = [folder / printed.file for folder in (setup.folder, workspace.root)]
            file = os.path.relpath(next(filter(os.path.lexists, places), places[-1]), workspace.root)
            lines = workspace.text(file).split("\n")[printed.line - 1 : printed.line]
            return _Finding(replace(printed, file=file), "".join(lines).strip())

        return list(map(finding, found))

    def _execute(self, setup: Setup, paths: Sequence[str]) -> Execution | None:
        """None if the tool is missing or too slow, after which it is not started again."""
        tool, workspace = setup.tool, self._workspace
        if tool.name in self._unusable or tool.program in self._unusable:
            return None
        command = setup.command([workspace.root / path for path in paths])
        done = self._runner.execute(started_in(workspace, setup.folder, command), seconds=self._seconds)
        if done.status is None:
            self._unusable[tool.name] = f"`{tool.name}` takes more than {self._seconds:g} s (lint_seconds)"
        elif done.status == _NOT_FOUND or (done.status and _NO_SUBCOMMAND.search(done.output[:300])):
            self._unusable[tool.program] = f"`{tool.program}` is set up but not installed"
        else:
            return done
        return None

    def _note(self, tool: Tool, done: Execution | None, *, has_worked: bool) -> None:
        self._failed.pop(tool.name, None)
        if done and not has_worked:
            self._failed[tool.name] = (
                f"`{tool.name}` failed ({headline(' '.join(colourless(done.output).split()), 200)})"
            )

    @contextmanager
    def _holding(self, files: Files) -> Iterator[None]:
        """Put these in the copy for a while. What a tool wrote is undone as well."""
        workspace = self._workspace
        edits = {path: workspace.content(path) for path in workspace.edited()}
        if any(workspace.content(path) != data for path, data in files.items()):
            workspace.replace(edits | dict(files))
        try:
            yield
        finally:
            workspace.replace(edits)


def started_in(workspace: Workspace, folder: Path, command: str) -> str:
    """A script that runs the command there, with the programs of that package and of those around it."""
    around = [each for each in (folder, *folder.parents) if each.is_relative_to(workspace.top)]
    # The root's own environment may not be the one that the user chose, which is on PATH already.
    places = (at / name for at in around for name in _PROGRAM_FOLDERS[: 1 if at == workspace.root else None])
    path = "".join(f"{shlex.quote(str(place))}:" for place in places)
    return f'cd {shlex.quote(str(folder))} || exit 126\nPATH={path}"$PATH"\n{command}'


def _beyond(found: list[_Finding], old: list[_Finding]) -> list[Diagnostic]:
    """An old finding excuses one of its kind wherever that is now; first one on a line with the same text."""
    spare, exact = Counter(each.kind for each in old), Counter((each.kind, each.code) for each in old)

    def unexcused(findings: list[_Finding], is_excused: Callable[[_Finding], bool]) -> Iterator[_Finding]:
        for each in findings:
            if is_excused(each):
                spare[each.kind] -= 1
                exact[each.kind, each.code] -= 1
            else:
                yield each

    moved = list(unexcused(found, lambda each: exact[each.kind, each.code] > 0))
    return [each.diagnostic for each in unexcused(moved, lambda each: spare[each.kind] > 0)]


def _same_text(one: bytes, other: bytes) -> bool:
    """Line ends are the checkout's affair."""
    return TextFile(one).lines == TextFile(other).lines


def _first_difference(one: bytes, other: bytes) -> int:
    pairs = zip_longest(TextFile(one).lines, TextFile(other).lines)
    return next(number for number, (old, new) in enumerate(pairs, 1) if old != new)
