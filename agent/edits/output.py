"""What the commands of a reply wrote, as part of its change."""

from collections.abc import Callable, Sequence

from ..domain import file_names
from ..domain.change import FileChange
from ..host.files import MEGABYTE
from ..host.refusal import EditRefusedError
from ..workspace.copy import Workspace, Written
from .generated import is_generated
from .paths import editable_content

FILE_COUNT_LIMIT = 300
SIZE_LIMIT = 8 * MEGABYTE

Execute = Callable[[Sequence[str], Written], Written]
"""Gives what these commands write, on the tree with these further edits. Raises EditRefusedError."""


def output_of(
    workspace: Workspace, commands: Sequence[str], edits: Sequence[FileChange], execute: Execute
) -> Written:
    """The files that the commands write, less the logs, databases and backups that they leave lying."""
    written = execute(commands, {file.path: file.data for file in edits})
    output = {path: data for path, data in written.items() if not file_names.is_by_product(path)}
    if len(output) > FILE_COUNT_LIMIT or sum(len(data or b"") for data in output.values()) > SIZE_LIMIT:
        raise EditRefusedError(
            "run_writes_too_much", file_limit=FILE_COUNT_LIMIT, size=SIZE_LIMIT // MEGABYTE
        )
    for path, data in output.items():
        editable_content(workspace, path)
        if b"\0" in (data or b""):
            raise EditRefusedError("not_text", path=path)
    return output


def is_tools_work(workspace: Workspace, path: str, data: bytes | None) -> bool:
    """Whether a file that a command wrote is of a kind that nobody writes by hand."""
    is_new_migration = workspace.start_of(path) is None and file_names.is_migration(path)
    return is_new_migration or file_names.is_lock_file(path) or is_generated(workspace, path, data)
