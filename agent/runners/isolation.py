"""What goes in front of the test command: bubblewrap, the user's own wrapper, or nothing."""

import os
import pwd
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ..errors import UnrunnableTestsError, UsageError
from ..settings import Settings
from ..text import headline
from ..workspace.copy import Workspace
from .command import is_python, words_of
from .interpreter import Interpreter, is_virtualenv

# These hold other programs' sockets, which a read-only mount would leave open.
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run")


def isolation_prefix(workspace: Workspace, settings: Settings, interpreter: Interpreter | None) -> list[str]:
    """Raises if what was asked for is missing: tests never run with less isolation than that."""
    sandbox = _sandbox(workspace, settings, interpreter) if settings.sandbox else []
    return [*_wrapper(workspace, settings.wrapper), *sandbox]


def _wrapper(workspace: Workspace, wrapper: str) -> list[str]:
    try:
        words = [word.replace("{workspace}", str(workspace.scratch.parent)) for word in shlex.split(wrapper)]
    except ValueError as error:
        raise UsageError(f"the wrapper setting cannot be read ({str(error).lower()}): {wrapper}") from error
    if not words:
        return []
    program = shutil.which(workspace.original / words[0] if "/" in words[0] else words[0])
    if not program:
        raise UnrunnableTestsError(f"the wrapper {words[0]} was not found, and tests will not run without it")
    return [program, *words[1:]]


def _sandbox(workspace: Workspace, settings: Settings, interpreter: Interpreter | None) -> list[str]:
    program = shutil.which("bwrap")
    if not program:
        raise UnrunnableTestsError("the sandbox needs bubblewrap on Linux: install the package `bubblewrap`")
    hidden = sorted(_hidden_folders())
    arguments = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    arguments += ["--share-net"] if settings.sandbox_network else []
    arguments += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    for folder in hidden:
        arguments += ["--tmpfs", str(folder)]
    for path in sorted(set(_needed(workspace, settings, interpreter))):
        is_hidden = any(folder in path.parents for folder in hidden)
        if is_hidden and path.exists() and not any(folder.is_relative_to(path) for folder in hidden):
            arguments += ["--ro-bind", str(path), str(path)]
    for folder in (workspace.top, workspace.scratch):
        arguments += ["--bind", str(folder), str(folder)]
    arguments += ["--setenv", "TMPDIR", "/tmp", "--"]
    trial = subprocess.run([*arguments, "true"], capture_output=True, text=True, errors="replace")
    if trial.returncode:
        raise UnrunnableTestsError(f"the sandbox cannot start here: {headline(trial.stderr, 300)}")
    return arguments


def _hidden_folders() -> set[Path]:
    homes = [entry.pw_dir for entry in pwd.getpwall() if entry.pw_uid == os.getuid()]
    names = [*_SHARED_FOLDERS, *homes, *(os.environ.get(name, "/") for name in ("HOME", "XDG_RUNTIME_DIR"))]
    return {folder for name in names if (folder := Path("/", name).resolve()).is_dir() and folder.name}


def _needed(workspace: Workspace, settings: Settings, interpreter: Interpreter | None) -> Iterator[Path]:
    """What must stay readable, even if it lies in a hidden folder."""
    yield Path("/etc/resolv.conf").resolve()
    borrowed = workspace.top / ".git/objects/info/alternates"
    if borrowed.is_file():
        yield Path(os.fsdecode(borrowed.read_bytes()).strip())
    programs = [shutil.which(word) for word in words_of(settings.test_cmd) if "/" not in word]
    for program in map(Path, filter(None, programs)):
        yield from (program.parent, program.resolve().parent, program.parent.with_name("lib"))
    if interpreter:
        yield from interpreter.site_folders
        yield from _installation(interpreter.executable)
        if interpreter.is_virtualenv:
            settings_file = (interpreter.prefix / "pyvenv.cfg").read_text(errors="replace")
            for home in re.findall(r"(?m)^home *= *(.+)$", settings_file):
                yield from _installation(Path(home, "python3"))


def _installation(python: Path) -> Iterator[Path]:
    """The folders of each step on the way from this name to the real program."""
    step = Path(os.path.normpath(python.parent / python.readlink())) if python.is_symlink() else python
    for program in (python, step, python.resolve()):
        if not (is_python(program.name) and program.is_file()):
            continue
        prefix = program.parent.parent
        # ~/.local is a prefix too, and holds far more than an interpreter.
        is_own = (prefix / "conda-meta").is_dir() or is_virtualenv(prefix)
        yield from [prefix] if is_own else (program.parent, prefix / "lib", prefix / "lib64")
