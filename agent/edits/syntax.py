"""Whether an edit breaks a file. The project's own tools decide, since our parsers may be too old."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ..domain.lines import join_lines
from ..domain.text import clip, colourless
from ..host.process import Execution
from ..host.refusal import EditRefusedError, Place
from ..languages.base import Fault
from ..languages.registry import language_of
from .patch import Step, hunks_of

_SAID_LIMIT = 700


@dataclass
class Toolchain:
    """The project's own programs."""

    execute: Callable[[str], Execution]
    """Runs a shell command as the tests are run."""
    scratch: Path
    """A folder that such a command can read."""
    python: str

    def objection(self, command: str, path: str, lines: Sequence[str]) -> str | None:
        """What the command says against a file of these lines; None if it accepts that."""
        with TemporaryDirectory(dir=self.scratch) as folder:
            file = Path(folder, Path(path).name)
            file.write_bytes(join_lines(lines).encode(errors="replace"))
            done = self.execute(f"file={shlex.quote(str(file))} folder={shlex.quote(folder)}\n{command}")
        said = colourless(done.output).replace(str(file), path).strip()
        return None if done.status == 0 else "" if done.status is None else said


def check_syntax(steps: Iterable[Step], toolchain: Toolchain | None) -> list[EditRefusedError]:
    """Raises EditRefusedError for a file that the edit has surely broken. Gives the doubts that remain."""
    found = (_doubt(step, toolchain) for step in steps if step.after and step.after != step.before)
    return list(filter(None, found))


def _doubt(step: Step, toolchain: Toolchain | None) -> EditRefusedError | None:
    path, old, new = step
    language = language_of(path)
    faults = language.faults(new)
    if toolchain and _is_accepted(step, toolchain, language.checkers(new, faults, toolchain.python)):
        return None
    earlier = language.faults(old) if faults else []
    for fault in _fresh(step, faults, earlier)[:1]:
        shown = clip(join_lines(new[max(0, fault.line - 3) : fault.line]), 600)
        is_sure = fault.is_sure and not any(each.is_sure for each in earlier)
        error = EditRefusedError(
            "invalid_syntax" if is_sure else "may_break_syntax",
            Place(path, fault.line),
            language=language.name,
            fault=fault.message,
            line=fault.line,
            shown=shown,
        )
        if is_sure:
            raise error
        return error
    return None


def _is_accepted(step: Step, toolchain: Toolchain, commands: Sequence[str]) -> bool:
    """Raises EditRefusedError if none accepts the file, and one that did before no longer does.

    A tool that objects to the old file too is missing, or is not for this kind of file.
    """
    objections = {}
    for command in commands:
        if (said := toolchain.objection(command, step.path, step.after)) is None:
            return True
        objections[command] = said
    for command, said in objections.items():
        if said and toolchain.objection(command, step.path, step.before) is None:
            place, name = Place(step.path, step.first_change.line), language_of(step.path).name
            raise EditRefusedError("rejected_syntax", place, language=name, said=clip(said, _SAID_LIMIT))
    return False


def _fresh(step: Step, faults: list[Fault], earlier: list[Fault]) -> list[Fault]:
    """Those that the edit has caused. In a file that had some, the others may only have come into view."""
    if not earlier or (any(each.is_sure for each in faults) and not any(each.is_sure for each in earlier)):
        return faults
    changed = {at + 1 for hunk in hunks_of(step.before, step.after) for at in hunk.new}
    surplus = Counter(fault.message for fault in faults) - Counter(fault.message for fault in earlier)
    is_worse = len(faults) > len(earlier)
    found = (fault for fault in faults if fault.message in surplus and (is_worse or fault.line in changed))
    return sorted(found, key=lambda fault: fault.line not in changed)
