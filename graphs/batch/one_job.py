"""Running one job in this process, be it the user's or a cluster worker's."""

import threading
from collections.abc import Callable
from pathlib import Path

from ...agent.errors import CancelledError, DebugloopError
from ...agent.jobs.check import passes_check
from ...agent.jobs.job import Job, JobResult, is_finished
from ...agent.session.session import Session
from ...agent.session.store import SessionFolder
from ...agent.text import headline
from .. import api


def run_job(
    job: Job,
    find_repo: Callable[[], Path],
    folder: SessionFolder,
    on_progress: Callable[[Session], None],
    cancel: threading.Event,
) -> JobResult:
    """Start or resume the session unless it is finished, then judge its fix. Trouble is in the result."""
    result = JobResult(id=job.id)
    try:
        session = folder.load() if folder.file.exists() else None
        if session:
            result = JobResult.of(session, folder.path)
        repo = find_repo()
        if not (session and is_finished(session)):
            result = JobResult.of(_drive(job, repo, folder, on_progress, cancel), folder.path)
        if job.check and result.outcome == "resolved":
            result.check_passed = passes_check(job, repo, folder, cancel)
    except CancelledError:
        result.outcome, result.error = "interrupted", ""
    except Exception as error:
        result.outcome, result.error = None, described(error)
    return result


def described(error: BaseException) -> str:
    """One job's trouble, even a fault of ours, must not cost the batch its other results."""
    return (
        str(error) if isinstance(error, DebugloopError) else headline(f"{type(error).__name__}: {error}", 500)
    )


def _drive(
    job: Job,
    repo: Path,
    folder: SessionFolder,
    on_progress: Callable[[Session], None],
    cancel: threading.Event,
) -> Session:
    settings = job.settings.changed(test_cmd=job.command(job.settings.test_cmd, Path()))
    sessions = folder.path.parent
    if folder.file.exists():
        result = api.resume(
            repo, job.id, settings=settings, sessions=sessions, on_progress=on_progress, cancel=cancel
        )
    else:
        result = api.fix(
            repo,
            job.tests,
            settings=settings,
            title=job.title,
            session_id=job.id,
            sessions=sessions,
            on_progress=on_progress,
            cancel=cancel,
        )
    return result.session()
