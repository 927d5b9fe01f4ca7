"""Running jobs on an existing Dask cluster, whose workers share no file system with this machine."""

import asyncio
import shutil
import tempfile
import threading
import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import distributed

from ..errors import BudgetExhaustedError, UsageError
from ..host.files import write_atomically
from ..host.git import top_of
from ..llm.prompts import shipped_variants
from ..loop import stored_settings
from ..loop.toolkit import OnProgress
from ..session.session import Session
from ..session.store import SessionFolder
from . import worker
from .archives import pack_folder, pack_repo, unpack
from .job import Drive, Job, JobResult, described

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
CANCEL_SECONDS = 15
_POLL_SECONDS = 0.25
_ANSWER_SECONDS = 5


@dataclass
class _Submitted:
    """A job that was handed to the cluster."""

    worker: str | None
    cancel: threading.Event
    progress: str = ""
    """Its session as JSON, if that has moved on since it was last passed on."""
    budget_objection: str = ""

    @property
    def order(self) -> str:
        """For its worker; empty if it is to go on."""
        return worker.CANCEL if self.cancel.is_set() else self.budget_objection


class Cluster:
    """Dask runs a job again if its worker dies, and delivers one result however often it ran."""

    def __init__(self, drive: Drive, address: str, jobs: int) -> None:
        self._drive = drive
        # Archives are part of the task graph on purpose: unlike scattered data, they outlive any worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        self._client = _connect(address)
        try:
            self._threads = self._checked_workers(address)
        except BaseException:
            self._client.close()
            raise
        self.slots: int = jobs if jobs > 1 else sum(self._threads.values())
        self._name = uuid4().hex
        self._submitted: dict[str, _Submitted] = {}
        self._archives: dict[tuple[str, Path], Any] = {}
        self._guard, self._packing = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._poller = threading.Thread(target=self._poll, daemon=True)
        self._poller.start()

    def close(self) -> None:
        self._closed.set()
        self._poller.join()
        self._exchange(None)
        self._client.close()

    def run(
        self, job: Job, folder: SessionFolder, on_progress: OnProgress, cancel: threading.Event
    ) -> JobResult:
        job = job.model_copy(update={"repo": job.repo and job.repo.resolve()})
        with self._guard:
            load = Counter(task.worker for task in self._submitted.values())
            threads = self._threads
            idlest = min(threads, key=lambda name: load[name] / threads[name], default=None)
            task = self._submitted[job.id] = _Submitted(idlest, cancel)
        try:
            with folder.held():
                try:
                    return self._submit(job, folder, task, on_progress)
                finally:
                    if not folder.file.exists():
                        shutil.rmtree(folder.path)
        except Exception as error:
            return JobResult(id=job.id, error=described(error))
        finally:
            with self._guard:
                del self._submitted[job.id]

    def _submit(
        self, job: Job, folder: SessionFolder, task: _Submitted, on_progress: OnProgress
    ) -> JobResult:
        session = pack_folder(folder.path) if folder.file.exists() else None
        # Left alone, Dask would queue every job on the one worker that already has the archives.
        placement = {"workers": [task.worker], "allow_other_workers": True} if task.worker else {}
        future = self._client.submit(
            worker.work,
            self._drive,
            self._name,
            job.model_dump_json(),
            session,
            self._archives_for(job),
            pure=False,
            **placement,
        )
        try:
            if not self._wait(future, task, on_progress):
                return JobResult(id=job.id, outcome="interrupted")
            result_json, session = future.result()
        except distributed.KilledWorker as error:
            raise UsageError("every worker that took this job died; is it out of memory?") from error
        finally:
            future.release()
        result = JobResult.model_validate_json(result_json)
        result.session = folder.path if session or folder.file.exists() else None
        if session:
            with suppress(BudgetExhaustedError):
                on_progress(_store_returned(session, job, folder))
        return result

    def _wait(self, future: Any, task: _Submitted, on_progress: OnProgress) -> bool:
        """Pass on the job's progress until it is over. False if it was cancelled and no worker answers."""
        wanted = served = time.monotonic()
        while not future.done():
            time.sleep(_POLL_SECONDS / 5)
            with self._guard:
                progress, task.progress = task.progress, ""
            try:
                if progress:
                    on_progress(Session.model_validate_json(progress))
            except BudgetExhaustedError as error:
                with self._guard:
                    for other in self._submitted.values():
                        other.budget_objection = str(error)
            now = time.monotonic()
            if not task.cancel.is_set():
                wanted = now
            if self._threads:
                served = now
            if now - wanted > CANCEL_SECONDS:
                return False
            if now - served > WORKER_WAIT_SECONDS:
                raise UsageError(f"the cluster has had no worker for {WORKER_WAIT_SECONDS} s")
        return True

    def _archives_for(self, job: Job) -> dict[str, Any]:
        """Each folder is packed and sent once, and then passed between the workers."""
        prompts = job.settings.prompts
        folders = {
            "repo": job.repo and top_of(job.repo),
            "suite": job.check_dir,
            "prompts": None if not prompts or prompts in shipped_variants() else Path(prompts).expanduser(),
        }
        wanted = [(role, folder.resolve()) for role, folder in folders.items() if folder]
        with self._packing:
            for role, folder in wanted:
                if (role, folder) not in self._archives:
                    content = pack_repo(folder) if role == "repo" else pack_folder(folder)
                    self._archives[role, folder] = self._client.submit(
                        tuple, [str(folder), content], pure=False
                    )
        return {role: self._archives[role, folder] for role, folder in wanted}

    def _poll(self) -> None:
        """Workers give up the jobs of a client that they no longer hear from."""
        while not self._closed.wait(_POLL_SECONDS):
            with self._guard:
                submitted = dict(self._submitted)
            progress = self._exchange({job: task.order for job, task in submitted.items() if task.order})
            with self._guard:
                for job in progress.keys() & self._submitted.keys():
                    self._submitted[job].progress = progress[job]

    def _exchange(self, orders: dict[str, str] | None) -> dict[str, str]:
        async def ask() -> Any:
            self._threads = await self._client.nthreads()
            return await self._client.run(worker.exchange, self._name, orders, on_error="ignore")

        try:
            answers = self._client.sync(ask, callback_timeout=_ANSWER_SECONDS)
        except TimeoutError:
            return {}
        except (OSError, RuntimeError, asyncio.CancelledError):
            self._threads = {}
            return {}
        return {job: session for answer in answers.values() for job, session in answer.items()}

    def _checked_workers(self, address: str) -> dict[str, int]:
        try:
            self._client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise UsageError(
                f"no worker joined the scheduler at {address} in {WORKER_WAIT_SECONDS} s"
            ) from error
        ours = version("debugloop")
        for name, theirs in self._client.run(version, "debugloop", on_error="return").items():
            if theirs != ours:
                found = f"has {theirs}" if isinstance(theirs, str) else "lacks it"
                raise UsageError(f"every worker needs debugloop {ours}, but {name} {found}")
        return dict(self._client.nthreads())


def _connect(address: str) -> Any:
    client: Any = distributed.Client
    try:
        return client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def _store_returned(archive: bytes, job: Job, folder: SessionFolder) -> Session:
    """Write the session's files, and last the document that names them, with this machine's paths."""
    with tempfile.TemporaryDirectory() as name:
        arrived = SessionFolder(Path(name))
        unpack(archive, arrived.path)
        session = arrived.load()
        for file in arrived.path.rglob("*"):
            if file.is_file() and not file.is_symlink() and file != arrived.file:
                write_atomically(folder.path / file.relative_to(arrived.path), file.read_bytes())
    run = session.loop
    run.repo = str(job.repo or run.repo)
    run.setup.settings |= {"prompts": job.settings.prompts, "python": job.settings.python}
    run.setup.seal = stored_settings.seal(run)
    folder.save(session)
    return session
