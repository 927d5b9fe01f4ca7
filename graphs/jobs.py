"""Running the fix graph for one job of a batch, here or on a cluster's worker."""

import contextvars
import threading
from pathlib import Path

from ..agent.batch.job import Job
from ..agent.loop import starting
from ..agent.loop.toolkit import OnProgress
from ..agent.session.run import GivenStart
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder
from . import api


def drive(
    job: Job, repo: Path, folder: SessionFolder, on_progress: OnProgress, cancel: threading.Event
) -> Session:
    """The session is a run of its own, here as on a worker.

    As a subgraph it would share the batch's checkpointer, which knows it only by its turn in a branch, and
    could resume one job from the checkpoint of another.
    """
    return contextvars.Context().run(_start_or_resume, job, repo, folder, on_progress, cancel)


def _start_or_resume(
    job: Job, repo: Path, folder: SessionFolder, on_progress: OnProgress, cancel: threading.Event
) -> Session:
    settings = job.settings.changed(test_cmd=job.command(job.settings.test_cmd, Path()))
    if folder.file.exists():
        result = api.resume(
            repo,
            job.id,
            settings=settings,
            sessions=folder.path.parent,
            on_progress=on_progress,
            cancel=cancel,
        )
    else:
        session = starting.new_session(
            repo, job.tests, session_id=job.id, title=job.title, since=job.since, bug=job.bug or None
        )
        if (start := job.start) or job.patch or job.polluters:
            session.loop.task.given_start = GivenStart(
                report=folder.put_report(start.suite) if start else "",
                base=start.base if start else "",  # No files have this one, so the session runs the suite.
                in_batch=bool(start),
                patch=folder.put_patch(job.patch),
                is_steady=job.is_steady,
                polluters=job.polluters,
                evidence=job.evidence,
            )
            session.loop.setup.test_code = start.test_code if start else {}
        if found := job.bisected:
            session.guilty_commit, session.loop.task.reported_change = found.commit, found.change
            session.loop.baseline.guilty_lines = found.lines
        result = api.begin(session, settings, folder.path.parent, on_progress=on_progress, cancel=cancel)
    return result.session()
