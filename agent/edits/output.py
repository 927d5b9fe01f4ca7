"""Which of the files that a test command wrote belong with the patch: generated code, a lock file."""

from ..domain.file_names import is_lock_file
from ..workspace.copy import Workspace
from .origins import is_generated

Written = dict[str, bytes | None]


def generated_output(workspace: Workspace, written_anyway: Written) -> Written:
    """Of the last run. `written_anyway` is what the same run wrote without the patch."""

    def belongs(path: str, data: bytes | None) -> bool:
        if workspace.is_test(path) or (path in written_anyway and written_anyway[path] == data):
            return False
        is_new = workspace.content(path) is None
        if is_made_by_tool(workspace, path, data):
            return not (is_new and path in written_anyway)
        return not (is_new or data is None or path in written_anyway or workspace.is_protected(path))

    return {path: data for path, data in workspace.written().items() if belongs(path, data)}


def is_made_by_tool(workspace: Workspace, path: str, data: bytes | None) -> bool:
    return is_lock_file(path) or is_generated(workspace, path, data)
