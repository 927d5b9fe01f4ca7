"""What this machine can confine a command with, found by trying it."""

import marshal
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal

from ...domain.text import headline
from ...errors import UnrunnableTestsError, UsageError
from ..settings import Settings
from ..temp import remove_tree
from .inside import Rule, landlock

_START = "import sys; sys.path.append(sys.argv.pop(1)); from inside.start import main; main()"


@dataclass(frozen=True)
class Mechanism:
    name: Literal["namespaces", "landlock", "wrapper", "none"]
    abi: int = 0
    """Landlock's version."""
    has_gate: bool = True
    """Without it, Landlock guards files but not the network."""
    overlays: bool = False
    """A folder of the user's can be shown beneath one of ours, which takes what is written."""

    @property
    def confines(self) -> bool:
        return self.name in ("namespaces", "landlock")

    def __str__(self) -> str:
        return f"Landlock {self.abi}" if self.abi else self.name

    def prefix(self, rules: list[Rule], network: bool, stage: Path, watches: bool = False) -> list[str]:
        """What goes before one command. `stage` is an empty folder that the command cannot write."""
        (stage / "plan").write_bytes(marshal.dumps((rules, self.abi, network, self.has_gate, watches)))
        return [sys.executable, "-I", "-S", "-Wignore", "-c", _START, str(Path(__file__).parent), str(stage)]


_found: dict[int, Mechanism] = {}
"""By the file system of the workspace, on which overlaying depends."""


def mechanism_for(settings: Settings, folder: Path) -> Mechanism:
    """Raises UnrunnableTestsError rather than give less isolation than the settings ask for."""
    if settings.wrapper.strip() or not settings.sandbox:
        return Mechanism("wrapper" if settings.wrapper.strip() else "none")
    if (device := folder.stat().st_dev) not in _found:
        _found[device] = _best(folder)
    if not (_found[device].has_gate or settings.sandbox_network):
        raise UnrunnableTestsError(
            "this machine lets the sandbox guard your files but not the network, since it allows neither "
            "namespaces nor seccomp's listener: give --sandbox-network to let the tests connect"
        )
    return _found[device]


def wrapper_prefix(wrapper: str, project: Path, workspace: Path) -> list[str]:
    try:
        words = [word.replace("{workspace}", str(workspace)) for word in shlex.split(wrapper)]
    except ValueError as error:
        raise UsageError(f"the wrapper setting cannot be read ({str(error).lower()}): {wrapper}") from error
    if not words:
        return []
    program = shutil.which(project / words[0] if "/" in words[0] else words[0])
    if not program:
        raise UnrunnableTestsError(f"the wrapper {words[0]} was not found, and tests will not run without it")
    return [program, *words[1:]]


def _best(folder: Path) -> Mechanism:
    namespaces = Mechanism("namespaces", overlays=True)
    if not (fault := _fault(namespaces, folder)):
        return namespaces
    # An overlay's upper folder cannot lie on every file system: not on another overlay, for one.
    if "mount" in fault and not _fault(namespaces := replace(namespaces, overlays=False), folder):
        return namespaces
    with suppress(OSError):
        for has_gate in (True, False):
            if not _fault(found := Mechanism("landlock", landlock.version(), has_gate), folder):
                return found
    raise UnrunnableTestsError(
        f"this machine has neither Landlock nor namespaces for the sandbox ({headline(fault, 200)}): "
        "give --no-sandbox to run the tests, and what the model writes, with all of your rights"
    )


def _fault(mechanism: Mechanism, folder: Path) -> str:
    stage = Path(mkdtemp(prefix="trial-", dir=folder))
    ours, theirs = str(stage / "ours"), str(stage / "theirs")
    rules: list[Rule] = [("hide", "/dev", "", ""), ("hide", str(stage), "", ""), ("write", ours, "", "")]
    try:
        for each in (ours, theirs):
            Path(each).mkdir()
        rules += [("overlay", ours, theirs, ours)] * mechanism.overlays
        # The gate lets this through only if it can read the caller's memory.
        command = [*mechanism.prefix(rules, not mechanism.has_gate, stage), "chmod", "700", ours]
        done = subprocess.run(command, cwd="/", env={}, capture_output=True, errors="replace", check=False)
        return (done.stderr.strip().rpartition("start: ")[2] or "it failed") if done.returncode else ""
    finally:
        remove_tree(stage)
