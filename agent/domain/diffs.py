"""Reading unified diffs."""

import re
from collections import defaultdict
from itertools import groupby

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from .change import Hunk

_GIT_HEADERS = ("diff --git ", "index ", "new file mode ", "--- a/", "--- /dev/null")


def hunks_in(diff: str) -> dict[str, list[Hunk]]:
    """By file, each run of changed lines, without its context. Nothing for text that is no whole diff."""
    found = defaultdict(list)
    for file in _files(diff):
        for hunk in file:
            old, new = (
                hunk.source_start - bool(hunk.source_length),
                hunk.target_start - bool(hunk.target_length),
            )
            lines = (line for line in hunk if line.is_added or line.is_removed or line.is_context)
            for is_context, run in groupby(lines, key=lambda line: line.is_context):
                kinds = [line.line_type for line in run]
                gone, come = len(kinds) - kinds.count("+"), len(kinds) - kinds.count("-")
                if not is_context:
                    found[file.path.strip('"')].append(Hunk(range(old, old + gone), range(new, new + come)))
                old, new = old + gone, new + come
    return dict(found)


def lines_changed(diff: str) -> int:
    return sum(max(hunk.added, hunk.removed) for file in _files(diff) for hunk in file)


def old_lines(diff: str) -> list[int]:
    """Numbers, before the change, of the lines that it removes or inserts at."""
    hunks = (hunk for each in hunks_in(diff).values() for hunk in each)
    return [at + 1 for hunk in hunks for at in hunk.old or [hunk.old.start]]


def new_lines(diff: str) -> dict[str, set[int]]:
    """By file, the numbers of its new lines, and of those that now stand where lines were removed."""
    return {
        path: {at + 1 for hunk in hunks for at in hunk.new or [hunk.new.start]}
        for path, hunks in hunks_in(diff).items()
    }


def removed_text(diff: str) -> dict[str, dict[int, str]]:
    """By file, the lines that it removes, each by its place from 0."""
    return {
        file.path.strip('"'): {
            (line.source_line_no or 0) - 1: line.value.rstrip("\r\n")
            for hunk in file
            for line in hunk
            if line.is_removed
        }
        for file in _files(diff)
    }


def without_headers(diff: str) -> str:
    """The hunks and their files' names: all that a model needs."""
    return "\n".join(line for line in diff.splitlines() if not line.startswith(_GIT_HEADERS))


def below(diff: str, prefix: str) -> str:
    """With this folder taken off its files' names."""
    folder = re.compile(rf'(?<=[ "][ab]/){re.escape(prefix)}')
    return re.sub(r"(?m)^(?:diff --git|---|\+\+\+) .*", lambda header: folder.sub("", header[0]), diff)


def _files(diff: str) -> PatchSet:
    try:
        return PatchSet(diff)
    except UnidiffParseError:
        return PatchSet("")
