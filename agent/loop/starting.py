"""A new session, and the record of what a run was set up with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from ..domain.text import clip, headline, printable
from ..errors import UsageError
from ..evidence.reported import title_of
from ..host.commands import given_for
from ..host.files import MEGABYTE, project_folder, read_text, state_folder
from ..host.secrets import stored
from ..host.secrets.known import project_masker
from ..session.run import Run, Task
from ..session.session import Session
from ..session.store import SessionFolder, new_id, sessions_folder
from . import stored_settings
from .journal import Journal
from .toolkit import Toolkit

TEXT_LIMIT = 100_000


def new_session(
    repo: Path | str = ".",
    tests: Sequence[str] = (),
    *,
    session_id: str | None = None,
    title: str = "",
    description: str = "",
    ticket: str = "",
    since: str = "",
    bug: str | Path | None = None,
) -> Session:
    """A session that is ready for the graph. Nothing is written yet. `bug` is a report, or its file."""
    folder = project_folder(repo)
    if max(map(len, (title, description, ticket))) > TEXT_LIMIT:
        raise UsageError(f"a title, description or ticket id may have at most {TEXT_LIMIT:,} characters")
    requested = [tests] if isinstance(tests, str) else list(tests)
    report = "" if bug is None else _report(bug)
    if report and requested:
        raise UsageError("give either a bug report or failing tests; with tests, use --description")
    if report:
        # Masked first, since the title may end in the middle of a secret.
        title = title or title_of(project_masker(folder).mask_report(report))
        description = "\n\n".join(filter(None, [description, report]))
    task = Task(requested=requested, since=since, bug=description if report else "")
    session = Session(run=Run(id=session_id or new_id(), repo=str(folder), task=task))
    summary = session.bug_summary
    summary.title, summary.description, summary.ticket_id = title, description, ticket or session.loop.id
    session.dashboard.title, session.dashboard.ticket_id = headline(title), clip(summary.ticket_id, 100)
    summary.impact, summary.frequency, summary.environment = "Medium", "Unknown", "Dev"
    about = session.metadata
    about.workflow_version, about.project_type = version("debugloop"), "unknown"
    about.bug_complexity, about.automation_level = "Standard", "High"
    Journal(session).enter("write_test" if report else "reproduce")
    return session


def _report(bug: str | Path) -> str:
    text = read_text(bug, MEGABYTE) if isinstance(bug, Path) else bug.removeprefix("\ufeff")
    if len(text) > TEXT_LIMIT:
        raise UsageError(f"a bug report may have at most {TEXT_LIMIT:,} characters: leave out long logs")
    if "\0" in text:
        raise UsageError("the bug report is not text: save it as UTF-8")
    if not (text := printable(re.sub("\r\n?", "\n", text)).strip()):
        raise UsageError("the bug report is empty")
    return text


def record_setup(session: Session, tools: Toolkit) -> None:
    run, summary = session.loop, session.bug_summary
    is_ours = summary.description == run.baseline.generated_description != ""
    mask = tools.masker.mask if is_ours else tools.masker.mask_report
    summary.description, summary.title = mask(summary.description), mask(summary.title)
    run.task.bug, session.dashboard.title = mask(run.task.bug), headline(summary.title)
    if not run.setup.settings:
        run.progress.limit = tools.settings.max_iterations
    run.setup.settings = stored_settings.storable(tools.settings, tools.masker)
    run.setup.flags = list(given_for(Path(run.repo), tools.settings))
    run.setup.seal = stored_settings.seal(run)
    run.progress.consults_allowed = tools.settings.max_consults > 0
    run.progress.updates_snapshots = tools.settings.update_snapshots
    run.setup.prompts, run.setup.prompts_hash = tools.prompts.name, tools.prompts.hash
    stored.add(tools.folder.path, tools.masker.reported)


@contextmanager
def held(session: Session, folder: SessionFolder) -> Iterator[None]:
    """Hold the session's folder, hidden from git if it is in the project."""
    repo = Path(session.loop.repo)
    if folder.path.parent == sessions_folder(repo):
        state_folder(repo)
    with folder.held():
        yield
