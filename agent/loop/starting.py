"""A new session, and the record of what a run was set up with."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from pydantic import JsonValue

from ..errors import UsageError
from ..masking import MASK
from ..session.run import Run
from ..session.session import Session
from ..session.store import SessionFolder, new_id, sessions_folder, state_folder
from ..settings import Settings, load_settings
from ..text import clip, headline
from . import journal
from .bench import Bench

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
) -> Session:
    """A session that is ready for the graph. Nothing is written yet."""
    folder = Path(repo).resolve()
    if not folder.is_dir():
        raise UsageError(f"{repo} is not a folder")
    if max(map(len, (title, description, ticket))) > TEXT_LIMIT:
        raise UsageError(f"a title, description or ticket id may have at most {TEXT_LIMIT:,} characters")
    requested = [tests] if isinstance(tests, str) else list(tests)
    session = Session(run=Run(id=session_id or new_id(), repo=str(folder), requested=requested, since=since))
    summary = session.bug_summary
    summary.title, summary.description, summary.ticket_id = title, description, ticket or session.loop.id
    session.dashboard.title, session.dashboard.ticket_id = headline(title), clip(summary.ticket_id, 100)
    session.metadata.workflow_version = version("debugloop")
    journal.enter(session, "reproduce")
    return session


def record_setup(session: Session, bench: Bench) -> None:
    run, summary, mask = session.loop, session.bug_summary, bench.masker.mask
    if not run.settings:
        run.limit = bench.settings.max_iterations
    run.settings = storable(bench)
    with suppress(UsageError):  # A caller who brings settings is not held to the repository's file.
        run.flags = _differing(load_settings(run.repo).model_dump(), bench.settings)
    run.consults_allowed = bench.settings.max_consults > 0
    run.prompts, run.prompts_hash = bench.prompts.name, bench.prompts.hash
    summary.title, summary.description = mask(summary.title), mask(summary.description)
    session.dashboard.title = headline(summary.title)


@contextmanager
def held(session: Session, folder: SessionFolder) -> Iterator[None]:
    """Hold the session's folder, hidden from git if it is in the project."""
    repo = Path(session.loop.repo)
    if folder.path.parent == sessions_folder(repo):
        state_folder(repo)
    with folder.held():
        yield


def storable(bench: Bench) -> dict[str, JsonValue]:
    """The settings, with any secret in a URL or a command masked."""
    values = bench.settings.model_dump(mode="json")
    return {
        key: bench.masker.mask(value) if isinstance(value, str) else value for key, value in values.items()
    }


def settings_for(session: Session, /, **overrides: object) -> Settings:
    """The session's settings; over them what files and variables now say, unless a flag had set it."""
    run = session.loop
    present = load_settings(run.repo).model_dump()
    configured = {key: present[key] for key in _differing(present, Settings()) if key not in run.flags}
    configured |= {"sandbox": True} if present["sandbox"] else {}
    settings = Settings().changed(f"session {run.id}", **(run.settings | configured)).changed(**overrides)
    for key, value in settings:
        if isinstance(value, str) and MASK in value:
            raise UsageError(
                f"the {key} of session {run.id} held a secret, which was not stored: give it again"
            )
    return settings


def _differing(values: Mapping[str, object], settings: Settings) -> list[str]:
    return [key for key, value in settings if values[key] != value]
