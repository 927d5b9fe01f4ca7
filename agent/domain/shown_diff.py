"""A diff as people are shown it. Any text will do, since another agent's need not be one that applies."""

import codecs
import difflib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))?")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\])*)"')
_MOST_PAIRS = 2500
"""Of a deleted and a new file, that are compared in search of a rename."""


class DiffLine(NamedTuple):
    kind: Literal["file", "hunk", "added", "removed", "context", "note"]
    text: str
    number: int | None = None
    """In the old file for a removed line, else in the new."""


@dataclass
class _File:
    old: str | None = ""
    new: str | None = ""
    """None where there is no file, and empty where the diff names none."""
    modes: list[str] = field(default_factory=list)
    is_binary: bool = False
    is_emptied: bool = False
    is_copy: bool = False
    lines: list[DiffLine] = field(default_factory=list)

    @property
    def heading(self) -> str:
        name = self.new or self.old or ""
        if self.old and self.new and self.old != self.new:
            name = f"{self.old} {'copied' if self.is_copy else 'renamed'} to {self.new}"
        facts = {
            "new": self.old is None,
            "deleted": self.new is None,
            "empty": None in (self.old, self.new) and not (self.lines or self.is_binary),
            "emptied": self.is_emptied and bool(self.new),
            "binary": self.is_binary,
            f"mode {' to '.join(self.modes)}": self.modes not in ([], ["100644"]),
        }
        said = ", ".join(fact for fact, holds in facts.items() if holds)
        return name.replace("\n", r"\n") + f" ({said})" * bool(said)

    @property
    def content(self) -> list[str]:
        """Of a file that is new or deleted."""
        return [line.text[1:] for line in self.lines if line.kind in ("added", "removed")]


def diff_lines(diff: str) -> list[DiffLine]:
    """Each file under a heading that says what becomes of it."""
    shown = []
    for file in _with_renames(_files(diff.replace("\r\n", "\n").removesuffix("\n").split("\n"))):
        shown += [DiffLine("file", file.heading)] * bool(file.heading)
        shown += [] if file.is_binary else file.lines
    return shown


def _files(lines: list[str]) -> list[_File]:
    files, at = [_File()], 0
    while at < len(lines):
        file, line = files[-1], lines[at]
        if line.startswith("diff --git "):
            both = line.removeprefix("diff --git ")
            name = _name(both[: len(both) // 2])  # Names that differ are given again below.
            files.append(_File(name, name))
        elif _names_files(lines, at):
            old, new = _name(line[4:]), _name(lines[at + 1][4:])
            if file.lines or (file.old, file.new) != (old, new):
                files.append(_File(old, new))
            at += 1
        elif _begins_hunk(lines, at):
            at = _read_hunk(file, lines, at) - 1
        elif file.lines or not (file.heading and _read_header(file, line)):
            file.lines.append(_line(line))
        at += 1
    return files


def _names_files(lines: list[str], at: int) -> bool:
    return [line[:4] for line in lines[at : at + 2]] == ["--- ", "+++ "]


def _begins_hunk(lines: list[str], at: int) -> bool:
    return at < len(lines) and bool(_HUNK.match(lines[at]))


def _read_header(file: _File, line: str) -> bool:
    """False if the line is none of git's."""
    match line.split(" ", 2):
        case ["new", "file", mode]:
            file.old, file.modes = None, [mode.removeprefix("mode ")]
        case ["deleted", "file", _]:
            file.new = None
        case ["old" | "new", "mode", mode]:
            file.modes.append(mode)
        case ["rename" | "copy" as deed, "from", name]:
            file.old, file.is_copy = _unquoted(name), deed == "copy"
        case ["rename" | "copy", "to", name]:
            file.new = _unquoted(name)
        case ["Binary", "files", _] | ["GIT", "binary", "patch"]:
            file.is_binary = True
        case words:
            return words[0] in ("index", "similarity", "dissimilarity")
    return True


def _read_hunk(file: _File, lines: list[str], start: int) -> int:
    """Gives the place after it. Its counts may be wrong, so they only tell a change from a file's names."""
    header = _HUNK.match(lines[start])
    assert header
    old, old_count, new, new_count = (int(number or 1) for number in header.groups())
    old_end, new_end = old + old_count, new + new_count
    file.is_emptied = (new, new_count) == (0, 0) and old == 1
    file.lines.append(DiffLine("hunk", lines[start]))
    for at in range(start + 1, len(lines)):
        if lines[at].startswith("diff --git ") or _begins_hunk(lines, at):
            return at
        left = old_end - old, new_end - new
        if _names_files(lines, at) and (min(left) < 1 or (left != (1, 1) and _begins_hunk(lines, at + 2))):
            return at
        line = _line(lines[at])
        file.is_binary |= "\0" in line.text
        file.lines.append(line._replace(number={"removed": old, "note": None}.get(line.kind, new)))
        old += line.kind in ("removed", "context")
        new += line.kind in ("added", "context")
    return len(lines)


def _line(text: str) -> DiffLine:
    match text[:1]:
        case "+":
            return DiffLine("added", text)
        case "-":
            return DiffLine("removed", text)
        case " " | "":
            return DiffLine("context", text)
    return DiffLine("note", text)


def _name(written: str) -> str | None:
    name = _unquoted(written.partition("\t")[0])
    return None if name == "/dev/null" else re.sub("^[ab]/", "", name)


def _unquoted(name: str) -> str:
    if quoted := _QUOTED.fullmatch(name):
        escaped = codecs.decode(quoted[1].encode(errors="replace"), "unicode_escape")
        return escaped.encode("latin-1").decode(errors="replace")
    return name


def _with_renames(files: list[_File]) -> Iterator[_File]:
    """Our patches delete a file and make another. As for git, that is a rename if half of the lines stay."""
    gone = [(file, Counter(file.content)) for file in files if file.new is None and file.lines]
    made = [(file, Counter(file.content)) for file in files if file.old is None and file.lines]
    for file, lines in made if len(gone) * len(made) <= _MOST_PAIRS else []:
        shares = [(lines & old).total() / max(lines.total(), old.total(), 1) for _, old in gone]
        if max(shares, default=0) >= 0.5:
            source, _ = gone.pop(shares.index(max(shares)))
            edits = list(difflib.unified_diff(source.content, file.content, lineterm=""))[2:]
            file.old, file.lines, source.old = source.old, _files(edits)[0].lines, None
    return (file for file in files if (file.old, file.new) != (None, None))
