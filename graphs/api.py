"""The Python API of the debug loop: `fix`, `resume` and `apply` do what the commands of those names do."""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from ..agent.errors import RunStoppedError, UsageError
from ..agent.loop import handoff, journal, reproduce, resuming, starting
from ..agent.loop.bench import Bench, Progress
from ..agent.loop.result import FixResult, deliver
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder, sessions_folder
from ..agent.settings import Settings, load_settings
from ..agent.workspace.delivery import check_branch
from ..agent.workspace.home import remove_abandoned

__all__ = ["FixResult", "Session", "Settings", "UsageError", "apply", "fix", "load_settings", "resume"]


def fix(
    repo: Path | str = ".",
    tests: Sequence[str] = (),
    *,
    settings: Settings | None = None,
    title: str = "",
    description: str = "",
    ticket: str = "",
    since: str = "",
    input_file: Path | str | None = None,
    apply: bool = False,
    branch: str = "",
    session_id: str | None = None,
    sessions: Path | None = None,
    on_progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> FixResult:
    """Make `tests` (default: all that fail) pass, in a private copy of `repo`.

    Wrong arguments raise UsageError; every other ending is the result's outcome. `on_progress` gets the
    session after every step. Setting `cancel` stops the run resumably. Safe to call from several threads.
    """
    session = starting.new_session(
        repo, tests, session_id=session_id, title=title, description=description, ticket=ticket, since=since
    )
    project = Path(session.loop.repo)
    folder = SessionFolder.named(sessions or sessions_folder(project), session.loop.id)
    settings = settings or load_settings(project)
    given = handoff.read_handoff(Path(input_file)) if input_file else None
    if given:
        settings = settings.changed(max_iterations=given.max_iterations)
    if branch:
        check_branch(project, branch)
    with Bench(session, folder, settings, on_progress, cancel) as bench, starting.held(session, folder):
        if folder.file.exists():
            raise UsageError(f"session {folder.id} exists: resume it, or choose another id")
        starting.record_setup(session, bench)
        if given:
            handoff.seed(session, given, bench.masker)
        try:
            session = _drive(session, bench)
        except UsageError:
            if folder.file.exists() and folder.load().loop.node == "reproduce":
                shutil.rmtree(folder.path)  # A mistyped test id or ref leaves nothing worth keeping.
            raise
        return deliver(session, folder, project, apply=apply, branch=branch)


def resume(
    repo: Path | str = ".",
    session_id: str | None = None,
    *,
    hint: str = "",
    settings: Settings | None = None,
    apply: bool = False,
    branch: str = "",
    sessions: Path | None = None,
    on_progress: Progress | None = None,
    cancel: threading.Event | None = None,
) -> FixResult:
    """Go on with a stopped or escalated session (default: the latest), by default with its own settings."""
    project = Path(repo).resolve()
    folder = SessionFolder.find(sessions or sessions_folder(project), session_id)
    if branch:
        check_branch(project, branch)
    with folder.held():
        remove_abandoned()
        session = folder.load()
        session.loop.repo = str(project)
        if session.loop.outcome != "resolved":
            settings = settings or starting.settings_for(session)
            with Bench(session, folder, settings, on_progress, cancel) as bench:
                resuming.reopen(session, bench, hint)
                starting.record_setup(session, bench)
                session = _drive(session, bench)
        return deliver(session, folder, project, apply=apply, branch=branch)


def apply(
    repo: Path | str = ".", session_id: str | None = None, *, partial: bool = False, branch: str = ""
) -> FixResult:
    """Deliver a session's patch (default: the latest session's) to the working tree, or to a new branch."""
    project = Path(repo).resolve()
    folder = SessionFolder.find(sessions_folder(project), session_id)
    if branch:
        check_branch(project, branch)
    with folder.held():
        session = folder.load()
        if session.loop.outcome != "resolved" and not (partial and folder.partial_patch.exists()):
            other = (
                "apply its partial patch with --partial"
                if folder.partial_patch.exists()
                else "it has no patch"
            )
            raise UsageError(f"session {folder.id} is not resolved: {other}")
        return deliver(session, folder, project, apply=not branch, branch=branch, partial=partial)


def _drive(session: Session, bench: Bench) -> Session:
    """Run the graph to its end, or to a stop that the session records."""
    bench.save(session)
    try:
        if bench.on_progress:
            bench.on_progress(session)
        if session.loop.node == "reproduce":
            bench.start_early(reproduce.reproduce, session)
        # Loading these takes longer than a small suite does, so they load while it runs.
        from .fix import STEP_LIMIT, graph
        from .nodes import Context
        from .running import invoke

        threading.Thread(target=bench.client.warm_up, daemon=True).start()
        final = invoke(graph, session, Context(bench=bench), bench.settings, STEP_LIMIT)
        return Session(**final)
    except (RunStoppedError, KeyboardInterrupt) as stop:
        session = bench.folder.load()
        if session.loop.outcome is None:
            if isinstance(stop, RunStoppedError):
                journal.finish(session, stop.outcome, bench.masker.mask(str(stop)))
            else:
                journal.finish(session, "interrupted", "stopped on request")
            bench.save(session)
        return session
