"""What the page and the reports show of one session."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal, NamedTuple

from ...agent.files import MEGABYTE, read_bytes
from ...agent.masking import Masker
from ...agent.session.listing import State, state_of
from ...agent.session.session import Session
from ...agent.session.store import SessionFolder
from .states import STATES, Wording

PATCH_LIMIT = 8 * MEGABYTE
_HUNK = re.compile(r"@@ -(\d{1,9})\S* \+(\d{1,9})")


def read_patch(file: Path) -> str:
    """For showing. A stored patch must apply, so it still has any secret that was in its context lines."""
    return Masker().mask(read_bytes(file, PATCH_LIMIT).decode(errors="replace")) if file.exists() else ""


@dataclass(frozen=True)
class SessionView:
    id: str
    session: Session
    state: State
    patch: str
    """The fix of a resolved session, else the best partial patch, else empty."""

    @classmethod
    def load(cls, folder: SessionFolder) -> "SessionView":
        held = folder.is_held()
        session = folder.load()
        state = state_of(session, held)
        file = folder.fix_patch if state == "resolved" else folder.partial_patch
        return cls(folder.id, session, state, read_patch(file))

    @property
    def wording(self) -> Wording:
        return STATES[self.state]

    @property
    def title(self) -> str:
        return self.session.dashboard.title or self.session.bug_summary.title or "Untitled session"

    @property
    def detail(self) -> str:
        """One sentence to go with the answer."""
        run = self.session.run
        if run and run.outcome:
            return run.handover.reason if run.handover else run.reason
        return self.session.dashboard.current_step

    @property
    def theory(self) -> str:
        """The latest hypothesis that still stands: the best answer to "why?" until there is a root cause."""
        standing = [each for each in self.session.hypotheses if each.status != "rejected"]
        rank = ("pending", "testing", "confirmed").index
        return max(reversed(standing), key=lambda each: rank(each.status)).description if standing else ""

    @property
    def next_command(self) -> str:
        command = self.wording.command
        if command in ("", "doctor"):
            return command and f"debugloop {command}"
        return f"debugloop {command} {self.id}" + (' --hint "..."' if self.state == "escalated" else "")


class DiffLine(NamedTuple):
    kind: Literal["file", "hunk", "added", "removed", "context"]
    text: str
    number: int | None = None
    """In the old file for a removed line, else in the new."""


def diff_lines(diff: str) -> list[DiffLine]:
    lines = diff.removesuffix("\n").replace("\r\n", "\n").split("\n")
    shown: list[DiffLine] = []
    old = new = 0
    pairs = zip_longest(lines, lines[1:], fillvalue="")
    for line, following in pairs:
        if line.startswith("--- ") and following.startswith("+++ "):
            shown.append(DiffLine("file", following[4:].removeprefix("b/").rstrip("\t")))
            next(pairs)
        elif hunk := _HUNK.match(line):
            old, new = int(hunk[1]), int(hunk[2])
            shown.append(DiffLine("hunk", line))
        elif line.startswith("+"):
            shown.append(DiffLine("added", line, new))
            new += 1
        elif line.startswith("-"):
            shown.append(DiffLine("removed", line, old))
            old += 1
        elif not line.startswith(("diff --git ", "index ", "new file mode ", "\\ ")):
            shown.append(DiffLine("context", line, new))
            old, new = old + 1, new + 1
    return shown
