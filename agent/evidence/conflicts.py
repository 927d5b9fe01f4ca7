"""The merge conflicts that may explain a failure, as suspects."""

import re
from collections.abc import Iterable, Sequence

from ..domain.conflicts import conflicts_in
from ..domain.results import Failure
from ..domain.suspects import Suspect
from ..languages.outline import UNNAMED
from .codebase import Codebase
from .source import frames_of

_PROSE = (".md", ".rst", ".txt", ".adoc")
_NEAREST_FILES = 8
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.\w+")


def conflict_suspects(
    codebase: Codebase, failures: Iterable[Failure], suspects: Sequence[Suspect], change: str
) -> list[Suspect]:
    """One for each conflict, or for each function that has any. The key lines are the conflicts' own."""
    found: list[Suspect] = []
    for file in _files_involved(codebase, failures, suspects, change):
        outline = codebase.outline(file) if "<<<<<<<" in (codebase.text(file) or "") else None
        # In code that parses, the markers are text in a string.
        if outline is None or outline.is_parsed:
            continue
        for conflict in conflicts_in(outline.lines):
            lines = [at + 1 for at in conflict.lines]
            units = [unit for line in lines if (unit := outline.unit_at(line)) and unit.kind == "function"]
            first = min([lines[0], *(unit.start for unit in units)])
            last = max([lines[-1], *(unit.end for unit in units)])
            if not (found and found[-1].file == file and found[-1].end_line >= first):
                name = units[0].name if units else UNNAMED
                found.append(Suspect(file=file, function=name, start_line=first, end_line=last))
            found[-1].end_line = max(found[-1].end_line, last)
            found[-1].key_lines += lines
    return found


def _files_involved(
    codebase: Codebase, failures: Iterable[Failure], suspects: Sequence[Suspect], change: str
) -> list[str]:
    """Those on the stack or under suspicion, those that they name, and those of a merge in progress."""
    failures = list(failures)[:_NEAREST_FILES]
    files = [frame.file for failure in failures for frame in reversed(frames_of(codebase, failure))]
    files = list(dict.fromkeys(files + [suspect.file for suspect in suspects]))[:_NEAREST_FILES]
    texts = [failure.text for failure in failures] + [codebase.text(file) or "" for file in files]
    for name in dict.fromkeys(_FILE_NAME.findall("\n".join(texts))):
        files += codebase.ending_in(name)[:_NEAREST_FILES]
    for section in re.split(r"(?m)^\+\+\+ b/", change)[1:]:
        file = section.partition("\n")[0].rstrip("\t")
        if "\n+<<<<<<<" in section and not file.endswith(_PROSE):
            files.append(file)
    return list(filter(codebase.may_suspect, dict.fromkeys(files)))
