"""What a caller gets back, and delivering the patch that it names."""

from pathlib import Path

from pydantic import BaseModel

from ..domain.flaky import FlakyTarget
from ..domain.status import Stage, delivery_facts
from ..domain.suspects import GuiltyCommit
from ..domain.usage import Usage
from ..errors import EXIT_STATUS, Outcome
from ..host import ci
from ..host.commands import repo_holding
from ..host.files import read_bytes
from ..project import Project
from ..session.run import Handover
from ..session.session import Session
from ..session.status import status_of
from ..session.store import ARTIFACT_LIMIT, SessionFolder
from ..workspace.apply import is_applied
from ..workspace.delivery import Delivery, Description, Destination
from .account import proposal_of
from .journal import Journal
from .retest import PassedPatch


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
    kindred: list[str] = []
    """Places akin to those that the patch mends, which it leaves alone."""
    snapshots: list[str] = []
    """The files in which the patch rewrites snapshots. Review them."""
    flaky: list[FlakyTarget] = []
    """With `flaky`: how often each target failed, and how often in a row it passed with the patch."""
    changed_since_test: list[str] = []
    """The files that had changed since the run, so that the patch was tested again before it was applied."""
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
    project: Project,
    to: Destination,
    *,
    partial: bool = False,
    is_later: bool = False,
    why_no_tests: str = "",
) -> FixResult:
    """Whatever is delivered has passed as delivered. `is_later`: the run ended before this call.

    `why_no_tests` says why no test may be run: then whatever needs one is refused.
    """
    run, done, changed = session.loop, Delivery(), []
    whole = {"resolved": folder.fix_patch, "reproduced": folder.test_patch}.get(run.outcome or "")
    part = folder.partial_patch if not whole and folder.partial_patch.exists() else None
    if (file := whole or (part if partial else None)) and any(to):
        patch = _passed_patch(session, folder, project, file, why_no_tests)
        changed = patch.changed_files if to.apply and patch.digests else []
        done = patch.deliver(to, _description(session, folder, project))
        record_delivery(session, done)
        folder.save(session)
    in_batch = not repo_holding(folder.path) or (run.task.given_start and run.task.given_start.in_batch)
    if (file := whole or part) and ci.is_ci() and not (to.pr or is_later or in_batch):
        _passed_patch(session, folder, project, file, why_no_tests).deliverer.test_request_now()
    status = status_of(session, folder)
    return FixResult(
        session_id=folder.id,
        outcome=run.outcome or "interrupted",
        reason=run.reason,
        session_file=folder.file,
        patch_file=whole,
        partial_patch_file=part,
        usage=session.usage,
        warnings=list(map(str, run.warnings)),
        handover=run.handover,
        applied=done.applied,
        branch=done.branch or None,
        pull_request=done.pull_request or None,
        delivery_error=done.error or None,
        written_tests=run.reproduction.tests,
        guilty_commit=session.guilty_commit,
        kindred=[str(place) for place in run.ending.kindred if run.outcome == "resolved"],
        snapshots=run.ending.snapshots if run.outcome == "resolved" else [],
        flaky=run.flaky,
        changed_since_test=changed,
        stage=status.stage,
        next_steps=status.next_steps,
    )


def _passed_patch(
    session: Session, folder: SessionFolder, project: Project, file: Path, why_no_tests: str
) -> PassedPatch:
    run, patch = session.loop, read_bytes(file, ARTIFACT_LIMIT)
    written, test = run.reproduction, b""
    if run.outcome == "reproduced" and written.start:
        tested, targets, failing = folder.report(written.start.report), [], written.failing
    else:
        tree = run.trees.kept if run.outcome == "resolved" else run.trees.best or run.trees.kept
        tested, failing = folder.report(tree.report), []
        targets = list(filter(tested.passed, tree.targets))
        if written.patch and patch == folder.patch(tree.patch):
            test = folder.patch(written.patch)
        below = folder.patch(run.task.given_start.patch if run.task.given_start else "")
        if below and is_applied(project.repo, below):  # The user has taken the earlier groups' patches.
            patch, test = folder.patch(tree.patch), below
    return PassedPatch(
        project, folder, patch, tested, targets, run.baseline.unstable, failing, why_no_tests, test
    )


def record_delivery(session: Session, done: Delivery) -> None:
    """A delivery that took place stands, whatever becomes of a later one."""
    record, journal = session.loop.delivery, Journal(session)
    stands = record.is_done and not record.error
    record.error, record.retry = "" if stands else done.error, done.retry
    record.applied, record.branch = done.applied or record.applied, done.branch or record.branch
    record.pull_request = done.pull_request or record.pull_request
    for label, text in delivery_facts(done.applied, done.branch, done.pull_request, record.error).items():
        journal.record(f"{label}: {text}", "milestone")
    if stands and done.error:
        journal.record(f"Not delivered a second time: {done.error}", "milestone")


def _description(session: Session, folder: SessionFolder, project: Project) -> Description:
    run = session.loop
    return Description(
        lambda planned: proposal_of(session, folder).worded(project.repo, project.masker, planned),
        failure=run.task.bug or " ".join(sorted(run.trees.start.targets)),
    )
