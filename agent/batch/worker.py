"""What runs on a cluster's workers. Only bytes, JSON and a function's name pass to and from them."""

import logging
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import BudgetExhaustedError
from ..host.settings import openai_url
from ..session.session import Session
from ..session.store import SessionFolder
from .archives import pack_folder, unpack
from .job import Builds, Drive, Job, JobResult, described, is_about_to_spend, run_job

SILENCE_SECONDS = 60
CANCEL = "cancel"
"""The order to stop at once. Any other order is the reason why no more may be spent."""

Archive = tuple[str, bytes]
"""A folder's path on the client, and its content."""


@dataclass
class _Client:
    """One client's use of this worker. It ends, with its files, when the client leaves or falls silent."""

    builds: Builds = field(default_factory=Builds)
    last_heard: float = field(default_factory=time.monotonic)
    running: dict[str, threading.Event] = field(default_factory=dict)
    orders: Mapping[str, str] = field(default_factory=dict)
    progress: dict[str, str] = field(default_factory=dict)


_clients: dict[str, _Client] = {}
_guard = threading.Lock()

# Dask would log every poll, several times a second.
logging.getLogger("distributed.worker").addFilter(lambda record: record.args != ("exchange",))


def work(
    drive: Drive, client: str, job_json: str, session: bytes | None, archives: dict[str, Archive]
) -> tuple[str, bytes | None]:
    """Run the job on copies of the `archives`. Gives the result, and the session's folder if there is one."""
    job, cancel = Job.model_validate_json(job_json), threading.Event()
    # Dask sets this for its own sake. Inherited by the tests, it would hide those that depend on hash order.
    if os.environ.get("PYTHONHASHSEED") == "6640":
        os.environ.pop("PYTHONHASHSEED", None)
    with _guard:
        if client not in _clients:
            _clients[client] = _Client()
            threading.Thread(target=_clean_up_after, args=(client,), daemon=True).start()
        state = _clients[client]
        state.running[job.id] = cancel

    def on_progress(session: Session) -> None:
        with _guard:
            state.progress[job.id] = session.model_dump_json()
        if (order := state.orders.get(job.id, CANCEL)) != CANCEL and is_about_to_spend(session):
            raise BudgetExhaustedError(order)

    try:
        with tempfile.TemporaryDirectory(dir=state.builds.once("sessions", Path.mkdir)) as sessions:
            folder = SessionFolder.named(Path(sessions), job.id)
            if session:
                unpack(session, folder.path)
            job = _with_local_paths(job, archives, state.builds)
            result = run_job(
                drive, job, lambda: _repo_of(job, state.builds, cancel), folder, on_progress, cancel
            )
            return result.model_dump_json(), pack_folder(folder.path) if folder.file.exists() else None
    except Exception as error:
        return JobResult(id=job.id, error=described(error)).model_dump_json(), None
    finally:
        with _guard:
            del state.running[job.id]
            state.progress.pop(job.id, None)


def exchange(client: str, orders: Mapping[str, str] | None) -> dict[str, str]:
    """Take the client's orders by job, or None when it leaves. Gives the sessions that have moved on."""
    with _guard:
        if not (state := _clients.get(client)):
            return {}
        state.last_heard = time.monotonic() - (SILENCE_SECONDS if orders is None else 0)
        state.orders = orders or {}
        for job, cancel in state.running.items():
            if state.orders.get(job) == CANCEL:
                cancel.set()
        progress, state.progress = state.progress, {}
    return progress


def _clean_up_after(client: str) -> None:
    while True:
        time.sleep(0.2)
        with _guard:
            state = _clients[client]
            if time.monotonic() - state.last_heard >= SILENCE_SECONDS:
                for cancel in state.running.values():
                    cancel.set()
                if not state.running:
                    del _clients[client]
                    break
    state.builds.close()


def _with_local_paths(job: Job, archives: dict[str, Archive], builds: Builds) -> Job:
    """The job with this machine's paths in place of the client's."""

    def unpacked(role: str) -> Path:
        origin, content = archives[role]
        name = Path(origin).name or "root"
        return builds.once((role, origin), lambda path: unpack(content, path / name)) / name

    settings = job.settings
    places: dict[str, Path] = {}
    if job.repo:
        top, origin = unpacked("repo"), archives["repo"][0]
        places["repo"] = top / job.repo.relative_to(origin)
        moved = {
            key: getattr(settings, key).replace(f"{origin}/", f"{top}/")
            for key in ("python", "test_cmd", "format_cmd", "lint_cmd")
        }
        settings = settings.changed(**moved)
    if "suite" in archives:
        places["check_dir"] = unpacked("suite")
    if "prompts" in archives:
        settings = settings.changed(prompts=str(unpacked("prompts")))
    # The worker's key belongs to the worker's endpoint, unless the client named one.
    settings = settings.changed(base_url=settings.base_url or openai_url(settings.profile))
    return job.model_copy(update={**places, "settings": settings})


def _repo_of(job: Job, builds: Builds, cancel: threading.Event) -> Path:
    repo = builds.repo_of(job, cancel)
    if job.worker_setup:
        builds.once((repo, job.worker_setup), lambda _: builds.run(job, job.worker_setup, repo, repo, cancel))
    return repo
