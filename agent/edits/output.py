"""Which of the files that a test command wrote belong with the patch: generated code, a lock file."""

from collections.abc import Callable
from functools import cache
from pathlib import PurePosixPath

from ..domain.file_names import is_lock_file
from ..languages.registry import language_of
from ..workspace.copy import Workspace
from .origins import is_generated

Written = dict[str, bytes | None]
_RECORDS = (".log", ".xml", ".html", ".db", ".sqlite", ".sqlite3")


def generated_output(workspace: Workspace, without: Written, run_again: Callable[[], Written]) -> Written:
    """Of the last run. `without` is what the same run wrote without the patch."""
    again = cache(run_again)

    def belongs(path: str, data: bytes | None) -> bool:
        present = workspace.content(path)
        unpatched = without.get(path, present)
        if workspace.is_test(path) or data == unpatched or (present is None and path in without):
            return False
        if is_lock_file(path) or is_generated(workspace, path, data):
            return True
        if data is None or workspace.is_protected(path) or (present is None and _is_stray(workspace, path)):
            return False
        if (second := again().get(path)) == data:
            return True
        # A time stamp may vary, but something that stays must be the patch's doing.
        steady = _lines(data) & _lines(second)
        is_changed = steady - _lines(unpatched) or (_lines(unpatched) & _lines(present)) - steady
        return bool(steady and is_changed) and not path.endswith(_RECORDS)

    return {path: data for path, data in workspace.written().items() if belongs(path, data)}


def _is_stray(workspace: Workspace, path: str) -> bool:
    """Whether a new file is neither code nor one of a folder of its kind, as what a test leaves lying."""
    new = PurePosixPath(path)
    others = (file for file in map(PurePosixPath, workspace.files()) if file.parent == new.parent)
    has_kin = bool(new.parent.name) and any(file.suffix == new.suffix for file in others)
    return not (language_of(path).is_source or has_kin)


def _lines(data: bytes | None) -> set[bytes]:
    return set((data or b"").splitlines())
