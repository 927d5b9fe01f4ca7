"""Running git so that the user's hooks and variables neither run in it nor redirect it."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..domain.text import headline
from ..errors import UsageError

LEAST_VERSION = (2, 32)
"""The first that GIT_CONFIG_GLOBAL can keep from reading the user's settings."""
_MISSING = "cannot run git; is git installed? It must be on PATH"
_KEPT_VARIABLES = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH")
_OVERRIDES = (
    "color.diff=false",
    "color.ui=false",
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "diff.autoRefreshIndex=false",
    "diff.suppressBlankEmpty=false",
)
_NO_SETTINGS = {
    "GIT_DIR": os.devnull,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
}


class GitError(UsageError):
    """git is missing, or refused."""


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    accept: tuple[int, ...] = (0,),
    variables: Mapping[str, str] | None = None,
) -> bytes:
    """What git prints when run in `folder`. It never writes the index unless the command is meant to."""
    git_version()
    return _run(folder, arguments, stdin, accept, variables or {})


def git_version() -> str:
    """What git calls itself. GitError if it is missing or too old."""
    return _version_on(os.environ.get("PATH", ""))


@cache
def _version_on(_path: str) -> str:
    said = _run(Path("/"), ("--version",), b"", (0,), {}).decode(errors="replace").strip()
    found = re.search(r"(\d+)\.(\d+)", said)
    if found and (int(found[1]), int(found[2])) < LEAST_VERSION:
        least = ".".join(map(str, LEAST_VERSION))
        raise GitError(f"{headline(said)} is too old: debugloop needs git {least} or later on PATH")
    return said


def _run(
    folder: Path,
    arguments: tuple[str, ...],
    stdin: bytes,
    accept: tuple[int, ...],
    variables: Mapping[str, str],
) -> bytes:
    # GitPython adds to our own variables, so `env` has to take away those that would redirect git.
    unset = [
        f"-u{name}" for name in os.environ if name.startswith("GIT_") and not name.startswith(_KEPT_VARIABLES)
    ]
    variables = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", **variables}
    command = ["/usr/bin/env", *unset, *(f"{name}={value}" for name, value in variables.items()), "git"]
    command += [*(word for override in _OVERRIDES for word in ("-c", override)), *arguments]
    if not os.access(folder, os.X_OK):  # GitPython would go on in the current folder.
        raise GitError(f"cannot run git in {folder}: it is no folder that can be entered")
    try:
        from git import Git

        process: Any = Git(folder).execute(command, istream=subprocess.PIPE, as_process=True)
    except ImportError as error:
        raise GitError(_MISSING) from error
    output, complaint = process.communicate(stdin)
    if process.returncode == 127:
        raise GitError(_MISSING)
    if process.returncode not in accept:
        raise GitError(headline(" ".join(complaint.decode(errors="replace").split()), 400))
    return bytes(output)


def plain_git(folder: Path, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Like `git`, outside any repository and with no configuration, so that bytes stay as they are."""
    options = "-c", f"core.attributesFile={os.devnull}"
    return git(folder, *options, *arguments, stdin=stdin, accept=accept, variables=_NO_SETTINGS)


def is_shallow(folder: Path) -> bool:
    return git(folder, "rev-parse", "--is-shallow-repository").strip() == b"true"


def commit_named(folder: Path, name: str, variables: Mapping[str, str] | None = None) -> str:
    """The id of the commit that a user means by this name; empty if there is none."""
    verify = "rev-parse", "--verify", "--quiet", "--end-of-options"
    with suppress(GitError, ValueError):
        # Two steps, because a suffix would become part of a revision such as ":/message".
        found = git(folder, *verify, name, variables=variables).decode().strip()
        return git(folder, *verify, f"{found}^{{commit}}", variables=variables).decode().strip()
    return ""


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


def top_of(project: Path) -> Path:
    """The work tree to copy. A project of which the enclosing repository tracks nothing stands alone."""
    top = enclosing_top(project)
    return top if top and (top == project or git(project, "ls-files", "-z")) else project


@contextmanager
def as_repository(top: Path) -> Iterator[list[str]]:
    """Options for git. An empty repository elsewhere lets it read the .gitignore of a folder that is none."""
    if git_folder(top):
        yield []
        return
    with TemporaryDirectory(prefix="debugloop-git-") as empty:
        for name in ("objects", "refs"):
            Path(empty, name).mkdir()
        Path(empty, "HEAD").write_text("ref: refs/heads/main\n")
        yield [f"--git-dir={empty}", "--work-tree=."]


def up_to_top(folder: Path) -> list[Path]:
    """`folder`, which must be a resolved path, and then those above it in the same work tree."""
    top = enclosing_top(folder) or folder
    return [each for each in (folder, *folder.parents) if each.is_relative_to(top)]


def prefix_of(folder: Path) -> str:
    """What git puts before the paths of this folder's files: '' or something like 'services/api/'."""
    return "".join(f"{part}/" for part in folder.relative_to(enclosing_top(folder) or folder).parts)
