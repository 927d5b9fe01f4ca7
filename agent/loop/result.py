"""What a caller gets back, and delivering the patch that it names."""

import threading
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ..domain.errors import EXIT_STATUS, Outcome
from ..domain.status import Stage, deeds
from ..domain.suspects import GuiltyCommit
from ..domain.text import headline
from ..domain.usage import Usage
from ..host.files import read_bytes
from ..host.settings import Settings
from ..session.markdown import markdown_report
from ..session.run import Delivered, Handover
from ..session.session import Session
from ..session.status import status_of
from ..session.store import ARTIFACT_LIMIT, SessionFolder
from ..session.view import SessionView
from ..workspace.delivery import Delivery, Description, Destination, deliver_patch
from .journal import Journal
from .retest import Retest, changed_since_test, stale_warnings


class FixResult(BaseModel):
    session_id: str
    outcome: Outcome
    reason: str
    session_file: Path
    patch_file: Path | None
    """None unless resolved, or reproduced: then it holds the test alone."""
    partial_patch_file: Path | None
    """The best patch that made some targets pass, when not resolved."""
    usage: Usage
    warnings: list[str]
    handover: Handover | None = None
    applied: list[str] = []
    """The user's files that were changed."""
    branch: str | None = None
    pull_request: str | None = None
    delivery_error: str | None = None
    """Why a patch that was to be applied or committed was not."""
    written_tests: list[str] = []
    """The ids of the tests that the model wrote from a bug report."""
    guilty_commit: GuiltyCommit | None = None
    changed_since_test: list[str] = []
    """The files that `apply` found changed since the patch was tested."""
    stage: Stage = "finished"
    next_steps: list[str] = []
    """Commands, each to be run as it is."""

    @property
    def exit_status(self) -> int:
        """0 only if the tests pass, and any delivery that was asked for took place."""
        return 1 if self.delivery_error else EXIT_STATUS[self.outcome]

    def session(self) -> Session:
        return SessionFolder(self.session_file.parent).load()


def deliver(
    session: Session,
    folder: SessionFolder,
    repo: Path,
    to: Destination,
    *,
    partial: bool = False,
    retest_with: Settings | None = None,
    cancel: threading.Event | None = None,
) -> FixResult:
    """If the files have changed, the patch is first tested again, given the settings to `retest_with`."""
    run, done, changed = session.loop, Delivery(), []
    whole = {"resolved": folder.fix_patch, "reproduced": folder.test_patch}.get(run.outcome or "")
    part = folder.partial_patch if not whole and folder.partial_patch.exists() else None
    if (file := whole or (part if partial else None)) and any(to):
        patch, digests = read_bytes(file, ARTIFACT_LIMIT), folder.tested_files()
        if retest_with and run.outcome == "resolved":
            tested = folder.report(run.trees.kept.report)
            retest = Retest(repo, retest_with, patch, tested, run.targets, run.baseline.unstable, cancel)
            done.error = retest.objection({} if tested.part else digests)
        else:
            changed = changed_since_test(repo, patch, digests)
        if not done.error:
            done = deliver_patch(repo, patch, to, _description(session, folder, stale_warnings(changed)))
        _record(session, done)
        folder.save(session)
    status = status_of(session, folder)
    return FixResult(
        session_id=folder.id,
        outcome=run.outcome or "interrupted",
        reason=run.reason,
        session_file=folder.file,
        patch_file=whole,
        partial_patch_file=part,
        usage=session.usage,
        warnings=[*run.warnings, *stale_warnings(changed)],
        handover=run.handover,
        applied=done.applied,
        branch=done.branch or None,
        pull_request=done.pull_request or None,
        delivery_error=done.error or None,
        written_tests=run.reproduction.tests,
        guilty_commit=session.guilty_commit,
        changed_since_test=changed,
        stage=status.stage,
        next_steps=status.next_steps,
    )


def _record(session: Session, done: Delivery) -> None:
    record, journal = session.loop.delivery, Journal(session)
    record.error, record.retry = done.error, done.retry
    record.applied, record.branch = done.applied or record.applied, done.branch or record.branch
    record.pull_request = done.pull_request or record.pull_request
    for warning in done.warnings:
        journal.warn(warning)
    for label, text in deeds(done.applied, done.branch, done.pull_request, done.error).items():
        journal.record(f"{label}: {text}", "milestone")


def _description(session: Session, folder: SessionFolder, warnings: list[str]) -> Description:
    """The commands for this machine, and how an earlier delivery went, are nothing to a reviewer."""
    shown, run = session.model_copy(deep=True), session.loop
    shown.loop.delivery, shown.loop.warnings = Delivered(), [*run.warnings, *warnings]
    view = SessionView.of(shown, folder)
    body = markdown_report(replace(view, status=view.status._replace(next_steps=[])))
    failure = run.task.bug or " ".join(sorted(run.trees.start.targets))
    return Description(_commit_message(session), body, failure)


def _commit_message(session: Session) -> str:
    deed = "Fix" if session.fix else "Test" if session.loop.outcome == "reproduced" else "Partly fix"
    subject = headline(f"{deed} {session.bug_summary.title}", 72)
    body = (
        [session.root_cause.explanation, session.fix.approach] if session.root_cause and session.fix else []
    )
    return "\n\n".join([subject, *body, f"debugloop session {session.loop.id}"]).replace("\0", "")
