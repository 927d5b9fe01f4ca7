"""Judging a fix with tests that the loop never saw."""

import threading
from pathlib import Path

from ..masking import Masker
from ..runners.runner import Runner
from ..session.store import SessionFolder
from ..workspace.copy import Workspace
from .job import Job


def passes_check(job: Job, repo: Path, folder: SessionFolder, cancel: threading.Event) -> bool:
    """Run `check` as a test command would be: in a fresh patched copy, which the environment imports."""
    with Workspace.create(repo, job.settings) as workspace:
        workspace.restore(folder.fix_patch.read_bytes())
        settings = job.settings.changed(test_cmd=job.command(job.check, workspace.root), junit=[])
        masker = Masker.for_project(repo, settings)
        run = Runner(workspace, settings, folder.logs / "check", masker, cancel).run()
    # Code under test can end pytest halfway with status 0.
    return run.exit_status == 0 and run.finished
