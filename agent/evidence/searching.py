"""Searching files for a text or a pattern, and wording the matches by file and function."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from time import monotonic

import regex

from ..domain.text import headline, listed
from ..host.masking import Masker
from ..host.phrases import say
from ..languages.registry import language_of
from .codebase import FILE_LIMIT, Codebase, Sources
from .installed import Installed, inside_installation

MATCHES = 50
MATCHES_IN_ONE_OF_MANY = 12
FILES_NAMED = 20
FILES_COUNTED = 200
LINE_LIMIT = 140
PATTERN_SECONDS = 10.0

_PLACE = re.compile(r"(.*?)(?::(\d{1,9})-(\d{1,9}))?", re.DOTALL)
# Compiling unrolls counted repeats, and has no timeout.
_REPEAT = re.compile(r"\{(\d+)")
_REPEATS_LIMIT = 10_000
_EVERY_LINE = range(1, FILE_LIMIT)

Finder = Callable[[str], int]
"""Where the first match in a text begins; -1 if there is none."""


def holding(sources: Sources, files: Iterable[str], wanted: str | Finder) -> list[str]:
    """Those of the files that hold this word or have a match: the code under test first, then tests."""
    find = _word(wanted) if isinstance(wanted, str) else wanted
    root = f"{sources.workspace.root}/" if isinstance(sources, Codebase) else ""
    found = [file for file in files if find(_skim(root + file) if root else sources.text(file) or "") >= 0]
    return sorted(
        found, key=lambda file: (not language_of(file).is_source, not sources.may_suspect(file), file)
    )


def _skim(path: str) -> str:
    """Several times quicker than `Codebase.text`, through which all that is shown is still read."""
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(path)).st_mode) and status.st_size <= FILE_LIMIT:  # noqa: PTH116
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                data = file.readall()
            return "" if b"\0" in data else data.replace(b"\r\n", b"\n").decode("utf-8-sig", "replace")
    return ""


def _word(name: str) -> Finder:
    pattern = re.compile(rf"{re.escape(name)}(?<![\w$]{re.escape(name)})(?![\w$])")
    return lambda text: found.start() if name in text and (found := pattern.search(text)) else -1


def _finders(text: str) -> Iterator[Finder]:
    """For the text as it stands, and then for the regular expression that it may be."""
    yield lambda within: within.find(text)
    repeats = 1
    for count in _REPEAT.findall(text):
        repeats *= max(1, int(count))
    if not re.search(r"[\\^$.*+?(\[{|]", text) or repeats > _REPEATS_LIMIT:
        return
    try:
        pattern = regex.compile(text, regex.MULTILINE)
    except (regex.error, ValueError, KeyError, RecursionError):
        return
    left = PATTERN_SECONDS

    def find(within: str) -> int:
        nonlocal left
        started = monotonic()
        found = pattern.search(within, timeout=max(left, 0.001))
        if (left := left - (monotonic() - started)) < 0:
            raise TimeoutError
        return found.start() if found else -1

    yield find


class Searcher:
    def __init__(self, codebase: Codebase, installed: Installed, masker: Masker) -> None:
        self._codebase, self._installed, self._masker = codebase, installed, masker

    def search(self, target: str) -> str:
        """`TEXT in PLACE` looks in one folder, file, glob, range of lines or installed package."""
        try:
            for text, sources, files, lines in self._readings(target):
                for find in _finders(text):
                    named = sorted(file for file in files if find(file) >= 0) if files[1:] else []
                    rows = [say("lookup_file_names", files=listed(named, FILES_NAMED))] * bool(named)
                    if rows := rows + self._matches(sources, files, find, f"search {text}", lines):
                        return "\n".join(rows)
        except TimeoutError:
            return say("lookup_slow_pattern")
        return say("lookup_no_match")

    def uses(self, name: str, place: str, skipped: set[tuple[str, int]]) -> list[str]:
        """The lines of source that hold this word."""
        files, lines = _within(self._codebase.sources, place)
        return self._matches(self._codebase, files, _word(name), f"uses {name}", lines, skipped)

    def _readings(self, target: str) -> Iterator[tuple[str, Sources, list[str], range]]:
        text, _, place = target.rpartition(" in ")
        if text := _unquoted(text):
            place = inside_installation(place.strip("`'\"/ "))
            yield text, self._codebase, *_within(self._codebase.files, place)
        yield target, self._codebase, list(self._codebase.files), _EVERY_LINE
        if _unquoted(target) != target:
            yield _unquoted(target), self._codebase, list(self._codebase.files), _EVERY_LINE
        if text and (package := self._installed.package(place)):
            yield text, package, *_within(package.files, place if "/" in place else "")

    def _matches(
        self,
        sources: Sources,
        among: Sequence[str],
        find: Finder,
        ask: str,
        lines: range,
        skipped: set[tuple[str, int]] | None = None,
    ) -> list[str]:
        files, room = holding(sources, among, find), MATCHES
        rows, rest, count = list[str](), list[str](), 0
        matches = {}
        for file in files[:FILES_COUNTED]:
            # Searching masked text, so that a secret cannot be guessed piece by piece.
            masked = self._masker.mask(sources.text(file) or "").split("\n")
            matches[file] = [
                (number, line)
                for number, line in enumerate(masked, 1)
                if number in lines and find(line) >= 0 and (file, number) not in (skipped or ())
            ]
        all_fit = sum(map(len, matches.values())) <= MATCHES
        for file, found in matches.items():
            shown = found[
                : room if all_fit else min(room, max(MATCHES_IN_ONE_OF_MANY, MATCHES // len(files)))
            ]
            rows += _grouped(sources, file, shown, find) if shown else ()
            room -= len(shown)
            if left := found[len(shown) :]:
                count += len(left)
                rest.append(f"{file}:{left[0][0]}-{left[-1][0]}" if shown else f"{file} ({len(left)})")
        if rest:
            more = files[FILES_COUNTED:]
            names = listed(rest + more, FILES_NAMED)
            rows.append(say("lookup_more_matches", count=f"{count}{'+' * bool(more)}", ask=ask, files=names))
        return rows


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"""(["']).+\1""", text) else text.strip("`")


def _within(files: Iterable[str], place: str) -> tuple[list[str], range]:
    asked = _PLACE.fullmatch(place.removeprefix("./"))
    assert asked
    path, lines = asked[1], range(int(asked[2]), int(asked[3]) + 1) if asked[2] else _EVERY_LINE
    if path in ("", "."):
        return list(files), lines
    glob = "*/" + path.replace("**/", "*")
    found = [file for file in files if f"/{path}/" in f"/{file}/" or fnmatchcase(f"/{file}", glob)]
    return [file for file in found if f"{file}/".startswith(f"{path}/")] or found, lines


def _grouped(sources: Sources, file: str, found: Sequence[tuple[int, str]], find: Finder) -> Iterator[str]:
    yield file
    outline, last = sources.outline(file) if language_of(file).is_source else None, None
    for number, line in found:
        unit = outline.unit_at(number) if outline else None
        if unit and ((unit.start == number and unit.name == unit.short_name) or "<" in unit.name):
            unit = None
        if unit and unit != last:
            yield f" in {unit.name}"
        last, start = unit, max(0, find(line) - LINE_LIMIT // 2) * (len(line.strip()) > LINE_LIMIT)
        yield f"{'  ' if unit else ' '}{number}: {'...' * bool(start)}{headline(line[start:], LINE_LIMIT)}"
