"""A new session, and the record of what a run was set up with."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from pydantic import JsonValue

from ..domain.text import clip, headline, printable
from ..errors import UsageError
from ..evidence.reported import title_of
from ..host.commands import given_for
from ..host.files import MEGABYTE, read_text, state_folder
from ..host.masking import MASK
from ..host.secrets import kept
from ..host.secrets.known import project_masker
from ..host.settings import Settings, has_own_key, load_settings, openai_url
from ..session.run import Run, Task
from ..session.session import Session
from ..session.store import SessionFolder, new_id, sessions_folder
from . import provenance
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
    folder = Path(repo).resolve()
    if not folder.is_dir():
        raise UsageError(f"{repo} is not a folder")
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
    session.metadata.workflow_version = version("debugloop")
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
    run.setup.settings = storable(tools)
    run.setup.flags = list(given_for(Path(run.repo), tools.settings))
    run.setup.seal = provenance.seal(run)
    run.progress.consults_allowed = tools.settings.max_consults > 0
    run.setup.prompts, run.setup.prompts_hash = tools.prompts.name, tools.prompts.hash
    kept.keep(tools.folder.path, tools.masker.reported)


@contextmanager
def held(session: Session, folder: SessionFolder) -> Iterator[None]:
    """Hold the session's folder, hidden from git if it is in the project."""
    repo = Path(session.loop.repo)
    if folder.path.parent == sessions_folder(repo):
        state_folder(repo)
    with folder.held():
        yield


def storable(tools: Toolkit) -> dict[str, JsonValue]:
    """The settings, with any secret in a URL or a command masked."""
    values = tools.settings.model_dump(mode="json")
    return {
        key: tools.masker.mask(value) if isinstance(value, str) else value for key, value in values.items()
    }


def settings_for(session: Session, /, **overrides: object) -> Settings:
    """The session's settings; over them what files and variables now say, unless a flag had set it."""
    run = session.loop
    present = load_settings(run.repo).model_dump()
    ignored, flags = provenance.distrusted(session), run.setup.flags if provenance.is_own(session) else []
    stored = {key: value for key, value in run.setup.settings.items() if key not in ignored}
    configured = {key: present[key] for key in _differing(present, Settings()) if key not in flags}
    if present["base_url"] == openai_url() and has_own_key((stored | configured).get("profile")):
        configured.pop("base_url", None)
    if "sandbox" not in flags:
        configured["sandbox"] = present["sandbox"]
    # Over the defaults, so that a stored `max_cost` is not taken for a given one because it stands alone.
    values = Settings().model_dump() | stored | configured
    settings = Settings().changed(f"session {run.id}", **values).changed(**overrides)
    for key in ("base_url", "wrapper"):  # Without these, code would go further than its owner meant it to.
        if key in ignored and not getattr(settings, key) and not settings.profile:
            raise UsageError(
                f"session {run.id} was not made here, so its {key} "
                f"({headline(str(run.setup.settings[key]))}) "
                "is not trusted: give the one that you want"
            )
    for key, value in settings:
        if isinstance(value, str) and MASK in value:
            raise UsageError(
                f"the {key} of session {run.id} held a secret, which was not stored: give it again"
            )
    return settings


def _differing(values: Mapping[str, object], settings: Settings) -> list[str]:
    return [key for key, value in settings if values[key] != value]
