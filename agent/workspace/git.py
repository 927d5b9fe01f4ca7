"""Running git so that the user's hooks and variables neither run in it nor redirect it."""

import os
import subprocess
from pathlib import Path

from ..errors import UsageError
from ..text import headline

_KEPT_VARIABLES = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH")
_OVERRIDES = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "diff.autoRefreshIndex=false",
    "diff.suppressBlankEmpty=false",
)


class GitError(UsageError):
    """git is missing, or refused."""


def git(
    folder: Path, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,), **variables: str
) -> bytes:
    """What git prints when run in `folder`. It never writes the index unless the command is meant to."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"} | variables
    command = ["git", *(word for override in _OVERRIDES for word in ("-c", override)), *arguments]
    try:
        done = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    except OSError as error:
        raise GitError(f"cannot run git in {folder}: {error.strerror}; is git installed?") from error
    if done.returncode not in accept:
        raise GitError(headline(" ".join(done.stderr.decode(errors="replace").split()), 400))
    return done.stdout


def plain_git(folder: Path, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Like `git`, outside any repository and with no configuration, so that bytes stay as they are."""
    return git(
        folder,
        *("-c", f"core.attributesFile={os.devnull}", *arguments),
        stdin=stdin,
        accept=accept,
        GIT_DIR=os.devnull,
        GIT_ATTR_NOSYSTEM="1",
        GIT_CONFIG_COUNT="0",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        GIT_CONFIG_PARAMETERS="",
    )


def names(output: bytes) -> list[str]:
    """The entries that a command printed under `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def git_folder(work_tree: Path) -> Path | None:
    """Where git keeps this work tree's HEAD and index; None if the folder is not the top of one."""
    folder = work_tree / ".git"
    if folder.is_file():
        folder = work_tree / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    return folder.resolve() if os.path.lexists(folder / "HEAD") else None


def enclosing_top(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`, which must be a resolved path."""
    return next((parent for parent in (folder, *folder.parents) if git_folder(parent)), None)


def up_to_top(folder: Path) -> list[Path]:
    """`folder`, which must be a resolved path, and then those above it in the same work tree."""
    top = enclosing_top(folder) or folder
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def prefix_of(folder: Path) -> str:
    """What git puts before the paths of this folder's files: '' or something like 'services/api/'."""
    return "".join(f"{part}/" for part in folder.relative_to(enclosing_top(folder) or folder).parts)
