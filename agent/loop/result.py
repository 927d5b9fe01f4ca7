"""What a caller gets back, and delivering the patch that it names."""

from pathlib import Path

from pydantic import BaseModel

from ..errors import EXIT_STATUS, Outcome
from ..files import read_bytes
from ..session.run import Handover
from ..session.session import Session
from ..session.store import ARTIFACT_LIMIT, SessionFolder
from ..session.usage import Usage
from ..text import headline
from ..workspace.delivery import deliver_patch


class FixResult(BaseModel):
    session_id: str
    outcome: Outcome
    reason: str
    session_file: Path
    patch_file: Path | None
    """None unless resolved."""
    partial_patch_file: Path | None
    """The best patch that made some targets pass, when not resolved."""
    usage: Usage
    warnings: list[str]
    handover: Handover | None = None
    applied: list[str] = []
    """The user's files that were changed."""
    branch: str | None = None
    delivery_error: str | None = None
    """Why a patch that was to be applied or committed was not."""

    @property
    def exit_status(self) -> int:
        """0 only if the tests pass, and any delivery that was asked for took place."""
        return 1 if self.delivery_error else EXIT_STATUS[self.outcome]

    def session(self) -> Session:
        return SessionFolder(self.session_file.parent).load()


def deliver(
    session: Session, folder: SessionFolder, repo: Path, *, apply: bool, branch: str, partial: bool = False
) -> FixResult:
    run = session.loop
    resolved = run.outcome == "resolved"
    result = FixResult(
        session_id=folder.id,
        outcome=run.outcome or "interrupted",
        reason=run.reason,
        session_file=folder.file,
        patch_file=folder.fix_patch if resolved else None,
        partial_patch_file=folder.partial_patch if not resolved and folder.partial_patch.exists() else None,
        usage=session.usage,
        warnings=run.warnings,
        handover=run.handover,
    )
    file = result.patch_file or (result.partial_patch_file if partial else None)
    if file and (apply or branch):
        patch = read_bytes(file, ARTIFACT_LIMIT)
        done = deliver_patch(repo, patch, apply=apply, branch=branch, message=_commit_message(session))
        result.applied, result.branch = done.applied, done.branch or None
        result.delivery_error = done.error or None
    return result


def _commit_message(session: Session) -> str:
    subject = headline(
        f"Fix {session.bug_summary.title}" if session.fix else f"Partly fix {session.bug_summary.title}", 72
    )
    body = (
        [session.root_cause.explanation, session.fix.approach] if session.root_cause and session.fix else []
    )
    return "\n\n".join([subject, *body, f"debugloop session {session.loop.id}"]).replace("\0", "")
