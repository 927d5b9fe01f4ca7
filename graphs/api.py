"""The Python API of the debug loop: `fix`, `resume` and `apply` do what the commands of those names do."""

import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from ..agent.errors import RunStoppedError, UsageError
from ..agent.host.settings import Settings, load_settings
from ..agent.host.temp import remove_abandoned
from ..agent.loop import caller_input, resuming, starting
from ..agent.loop.result import FixResult, deliver
from ..agent.loop.retest import open_for_delivery
from ..agent.loop.stored_settings import settings_for
from ..agent.loop.toolkit import OnProgress, Toolkit
from ..agent.session.session import Session
from ..agent.session.store import SessionFolder, sessions_folder
from ..agent.workspace.delivery import Destination

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

__all__ = [
    "FixResult",
    "Session",
    "Settings",
    "UsageError",
    "apply",
    "fix",
    "load_settings",
    "reproduce",
    "resume",
]

_NOWHERE = Destination()


def fix(
    repo: Path | str = ".",
    tests: Sequence[str] = (),
    *,
    bug: str | Path | None = None,
    settings: Settings | None = None,
    title: str = "",
    description: str = "",
    ticket: str = "",
    since: str = "",
    bisect: bool = False,
    junit: Sequence[Path | str] = (),
    input_file: Path | str | None = None,
    apply: bool = False,
    branch: str = "",
    pr: bool = False,
    signoff: bool = False,
    session_id: str | None = None,
    sessions: Path | None = None,
    on_progress: OnProgress | None = None,
    cancel: threading.Event | None = None,
    chat_model: "BaseChatModel | None" = None,
) -> FixResult:
    """Make `tests` (default: all that fail) pass, in a private copy of `repo`.

    With `bug`, a report's text or the Path of its file, the model first writes the test that is to pass.
    Wrong arguments raise UsageError; every other ending is the result's outcome. `on_progress` gets the
    session after every step. Setting `cancel` stops the run resumably. Safe to call from several threads.
    A langchain-core `chat_model` is asked in place of the model that the settings name.
    """
    session = starting.new_session(
        repo,
        tests,
        session_id=session_id,
        title=title,
        description=description,
        ticket=ticket,
        since=since,
        bug=bug,
    )
    if bug is not None and (junit or input_file):
        raise UsageError("a bug report cannot be combined with --junit or --input, which name failing tests")
    session.loop.task.bisect = bisect
    session.loop.task.reports = [str(Path(each).absolute()) for each in junit]
    settings = settings or load_settings(session.loop.repo)
    given = caller_input.read_input(Path(input_file)) if input_file else None
    if given:
        settings = settings.changed(max_iterations=given.max_iterations)
    to = Destination(apply, branch, pr, signoff)
    if objection := to.objection(Path(session.loop.repo), settings.max_request_updates):
        raise UsageError(objection)
    return begin(
        session,
        settings,
        sessions,
        given,
        to=to,
        on_progress=on_progress,
        cancel=cancel,
        chat_model=chat_model,
    )


def reproduce(
    repo: Path | str = ".",
    *,
    bug: str | Path,
    settings: Settings | None = None,
    title: str = "",
    ticket: str = "",
    apply: bool = False,
    branch: str = "",
    pr: bool = False,
    signoff: bool = False,
    session_id: str | None = None,
    on_progress: OnProgress | None = None,
    cancel: threading.Event | None = None,
    chat_model: "BaseChatModel | None" = None,
) -> FixResult:
    """Like `fix` with a `bug`, but it stops once it has the failing test. `resume` goes on to the fix."""
    session = starting.new_session(repo, session_id=session_id, title=title, ticket=ticket, bug=bug)
    session.loop.task.test_only = True
    settings, to = settings or load_settings(session.loop.repo), Destination(apply, branch, pr, signoff)
    return begin(session, settings, to=to, on_progress=on_progress, cancel=cancel, chat_model=chat_model)


def begin(
    session: Session,
    settings: Settings,
    sessions: Path | None = None,
    given: caller_input.CallerInput | None = None,
    *,
    to: Destination = _NOWHERE,
    on_progress: OnProgress | None = None,
    cancel: threading.Event | None = None,
    chat_model: "BaseChatModel | None" = None,
) -> FixResult:
    """`fix`, for callers inside this package that make the session themselves."""
    project = Path(session.loop.repo)
    folder = SessionFolder.named(sessions or sessions_folder(project), session.loop.id)
    to.check(project)
    with (
        Toolkit(session, folder, settings, on_progress, cancel, chat_model) as tools,
        starting.held(session, folder),
    ):
        if folder.file.exists():
            raise UsageError(f"session {folder.id} exists: resume it, or choose another id")
        starting.record_setup(session, tools)
        if given:
            caller_input.seed(session, given, tools.masker)
        try:
            session = _drive(session, tools)
        except UsageError:
            if (
                folder.file.exists()
                and folder.load().loop.node in ("write_test", "reproduce")
                and not tools.folder.calls.exists()
            ):
                shutil.rmtree(folder.path)  # A mistyped test id or ref leaves nothing worth keeping.
            raise
        return deliver(session, folder, tools.project, to)


def resume(
    repo: Path | str = ".",
    session_id: str | None = None,
    *,
    hint: str = "",
    max_iterations: int | None = None,
    settings: Settings | None = None,
    apply: bool = False,
    branch: str = "",
    pr: bool = False,
    signoff: bool = False,
    sessions: Path | None = None,
    on_progress: OnProgress | None = None,
    cancel: threading.Event | None = None,
    chat_model: "BaseChatModel | None" = None,
) -> FixResult:
    """Go on with a stopped or escalated session (default: the latest), by default with its own settings.

    `max_iterations` is the total, those that are done included.
    """
    project = Path(repo).resolve()
    folder = SessionFolder.find(sessions or sessions_folder(project), session_id)
    to = Destination(apply, branch, pr, signoff)
    to.check(project)
    with folder.held():
        remove_abandoned()
        session = folder.load()
        session.loop.repo = str(project)
        if session.loop.outcome == "resolved":
            opened, why_no_tests = open_for_delivery(project, session, to, settings, cancel)
            return deliver(session, folder, opened, to, is_later=True, why_no_tests=why_no_tests)
        settings = (settings or settings_for(session)).changed(max_iterations=max_iterations)
        if not sessions and (start := session.loop.task.given_start):
            start.in_batch = False  # No batch will run the whole suite on this patch.
        resuming.renew_caps(session, folder)
        with Toolkit(session, folder, settings, on_progress, cancel, chat_model) as tools:
            resuming.reopen(session, tools, hint, max_iterations)
            starting.record_setup(session, tools)
            return deliver(_drive(session, tools), folder, tools.project, to)


def apply(
    repo: Path | str = ".",
    session_id: str | None = None,
    *,
    partial: bool = False,
    branch: str = "",
    pr: bool = False,
    signoff: bool = False,
) -> FixResult:
    """Deliver a session's patch (default: the latest session's) to the files, a branch or a pull request."""
    project = Path(repo).resolve()
    folder = SessionFolder.find(sessions_folder(project), session_id)
    to = Destination(not (branch or pr), branch, pr, signoff)
    to.check(project)
    with folder.held():
        session = folder.load()
        has_partial = folder.partial_patch.exists()
        if session.loop.outcome not in ("resolved", "reproduced") and not (partial and has_partial):
            other = "apply its partial patch with --partial" if has_partial else "it has no patch"
            raise UsageError(f"session {folder.id} is not resolved: {other}")
        opened, why_no_tests = open_for_delivery(project, session, to)
        return deliver(session, folder, opened, to, partial=partial, is_later=True, why_no_tests=why_no_tests)


def _drive(session: Session, tools: Toolkit) -> Session:
    """Run the graph to its end, or to a stop that the session records."""
    try:
        tools.announce(session)
        from .fix import STEP_LIMIT, Context, graph
        from .running import invoke

        with ThreadPoolExecutor(1) as pool, Context() as context:
            context.tools = tools
            pool.submit(tools.client.warm_up)  # Its imports overlap the first test run.
            invoke(graph, {}, context, tools.settings, STEP_LIMIT)
    except (RunStoppedError, KeyboardInterrupt) as stop:
        tools.record_stop(stop)
    return tools.session
