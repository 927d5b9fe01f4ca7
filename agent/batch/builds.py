"""Repositories and test environments that are made once, and shared by the jobs that need them."""

import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from pathlib import Path
from uuid import uuid4

from ..domain.text import clip, printable
from ..errors import UsageError
from ..host.process import execute, inheritable
from ..host.temp import TempFolder
from ..project import Project
from .job import Job

SETUP_SECONDS = 3600


class Builds:
    """Thread-safe. All of it goes on `close`."""

    def __init__(self) -> None:
        self._folder = TempFolder(Path(tempfile.gettempdir()))
        self._made: dict[Hashable, Path | UsageError] = {}
        self._locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._guard = threading.Lock()

    def close(self) -> None:
        self._folder.remove()

    def once(self, key: Hashable, make: Callable[[Path], object]) -> Path:
        """The path that `make` created for this key. A UsageError from it is remembered too."""
        with self._guard:
            lock = self._locks[key]
        with lock:
            if key not in self._made:
                path = Path(tempfile.mkdtemp(dir=self._folder.path)) / "repo"
                try:
                    make(path)
                    self._made[key] = path
                except UsageError as error:
                    self._made[key] = error
        if isinstance(made := self._made[key], UsageError):
            raise UsageError(str(made))
        return made

    def repo_of(self, job: Job, cancel: threading.Event) -> Path:
        """The job's repository, built by its `setup` if it has none."""

        def build(dest: Path) -> None:
            self.run(job, job.setup, dest, job.check_dir or dest.parent, cancel)
            if not dest.is_dir():
                raise UsageError(f"the set-up command made no folder at {{dest}}: {job.setup}")

        return job.repo or self.once((job.setup, job.check_dir), build)

    def run(self, job: Job, template: str, dest: Path, folder: Path, cancel: threading.Event) -> None:
        """Run a set-up command in `folder`; UsageError unless it succeeds."""
        settings, deadline = job.settings, time.monotonic() + SETUP_SECONDS
        # Installing a project runs its code, which has no more right to the key than its tests do.
        environment = inheritable(settings)
        command, mark = ["/bin/sh", "-c", job.command(template, dest)], self._folder.scratch / uuid4().hex
        done = execute(command, folder, environment, mark, lambda: time.monotonic() > deadline, cancel)
        if done.status != 0:
            ending = f"exited with {done.status}" if done.status else f"took over {SETUP_SECONDS} s"
            output = Project(folder, settings).masker.mask(printable(done.output)).strip()
            raise UsageError(f"the set-up command {ending}: {clip(output, 2000) or template}")
