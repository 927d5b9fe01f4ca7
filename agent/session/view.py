"""What the pages and the reports show of one session."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from ..domain.results import Failure
from ..domain.status import Status
from ..errors import UsageError
from ..host.commands import repo_holding
from ..host.files import MEGABYTE, read_bytes
from ..host.masking import Masker
from ..host.secrets.known import project_masker
from .session import Session
from .status import status_of
from .store import SessionFolder

PATCH_LIMIT = 8 * MEGABYTE
FAILURES_SHOWN = 3


def masker_at(folder: Path) -> Masker:
    """Of the project that a stored session, triage or evaluation lies in."""
    homes = (each.parent for each in folder.absolute().parents if each.name == ".debugloop")
    return project_masker(next(homes, folder), session=folder)


def read_patch(file: Path, masker: Masker) -> str:
    """For showing. A stored patch must apply, so it still has any secret that was in its context lines."""
    return masker.mask(read_bytes(file, PATCH_LIMIT).decode(errors="replace")) if file.exists() else ""


@dataclass(frozen=True)
class SessionView:
    """Masked afresh, since a secret may have become known after the session was written."""

    id: str
    session: Session
    status: Status
    patch: str
    """The fix of a resolved session, else the best partial patch, else empty. A written test is not in it."""
    masker: Masker
    failures: dict[str, Failure]
    """Of the first few targets, before any change."""

    @classmethod
    def load(cls, folder: SessionFolder) -> "SessionView":
        held = folder.is_held()
        return cls.of(folder.load(), folder, held)

    @classmethod
    def of(cls, session: Session, folder: SessionFolder, held: bool = False) -> "SessionView":
        run = session.run
        # An evaluation keeps its sessions away from their projects.
        if run and not repo_holding(folder.path) and Path(run.repo).is_dir():
            masker = project_masker(Path(run.repo), session=folder.path)
        else:
            masker = masker_at(folder.path)
        if run and run.task.bug:
            masker.mask_report(run.task.bug)  # An earlier release may have stored what was pasted there.
        session = masker.mask_all(session)
        status = status_of(session, folder, held)
        file = folder.fix_patch if status.state == "resolved" else folder.partial_patch
        if run and run.reproduction.patch and file.exists():
            tree = run.trees.kept if status.state == "resolved" else run.trees.best or run.trees.start
            patch = masker.mask(folder.patch(tree.patch).decode(errors="replace"))
        else:
            patch = read_patch(file, masker)
        failures = {}
        if run and (start := run.trees.start).report:
            with suppress(UsageError):  # The logs may have been deleted.
                failures = _failures(folder, start.report, tuple(start.targets[:FAILURES_SHOWN]))
        return cls(folder.id, session, status, patch, masker, masker.mask_all(failures))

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
        """The likeliest hypothesis that still stands: the answer to "why?" until there is a root cause."""
        standing = reversed([each for each in self.session.hypotheses if each.status != "rejected"])
        best = max(standing, key=lambda each: (each.status == "confirmed", each.likelihood), default=None)
        return best.description if best else ""

    @property
    def seconds(self) -> float:
        """The loop counts its own. If another agent does not, the clock runs until it is complete."""
        board = self.session.dashboard
        if self.session.run or self.session.usage.seconds:
            return self.session.usage.seconds
        last = self.session.timeline[-1].timestamp if self.session.timeline else board.started_at
        ended = board.completed_at or (last if board.status == "complete" else datetime.now(UTC).isoformat())
        return max(0, (_moment(ended) - _moment(board.started_at)).total_seconds())


@lru_cache(maxsize=64)
def _failures(folder: SessionFolder, report: str, tests: tuple[str, ...]) -> dict[str, Failure]:
    """A report may be large, and its name follows from its content."""
    suite = folder.report(report)
    return {test: failure for test in tests if (failure := suite.failure_of(test))}


def _moment(timestamp: str) -> datetime:
    """Another agent may leave the time zone out."""
    moment = datetime.fromisoformat(timestamp)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
