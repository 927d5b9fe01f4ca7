"""`debugloop fix`, `resume` and `apply`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from .. import options
from ..terminal import err, out, print_json

if TYPE_CHECKING:
    from ...agent.loop.result import FixResult

_DELIVERY, _CONTEXT = "Delivery", "Context"
Apply = Annotated[bool, Option("--apply", help="Apply the patch to your files.", rich_help_panel=_DELIVERY)]
Branch = Annotated[
    str,
    Option("--branch", metavar="NAME", help="Commit the patch to a new branch.", rich_help_panel=_DELIVERY),
]


def register(app: typer.Typer) -> None:
    for command in (fix, resume, apply):
        app.command()(command)


@options.setting_flags("Tests", "Model", "Limits")
def fix(
    overrides: options.Overrides,
    tests: options.TestIds = None,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
    apply: Apply = False,
    branch: Branch = "",
    ticket: Annotated[str, Option(help="The ticket's id.", rich_help_panel=_CONTEXT)] = "",
    title: Annotated[str, Option(help="A short name for the bug.", rich_help_panel=_CONTEXT)] = "",
    description: Annotated[
        str, Option(help="What you know; the model reads it.", rich_help_panel=_CONTEXT)
    ] = "",
    since: Annotated[
        str, Option(metavar="REF", help="Suspect what changed since this commit.", rich_help_panel=_CONTEXT)
    ] = "",
    input_file: Annotated[
        Path | None, Option("--input", help="JSON or YAML from earlier stages.", rich_help_panel=_CONTEXT)
    ] = None,
) -> None:
    """Make failing tests pass with the smallest patch, working in a private copy."""
    from ...graphs import api
    from ..fix_view import LiveRun

    settings = api.load_settings(repo, **overrides)
    with LiveRun() as view:
        result = api.fix(
            repo,
            tests or (),
            settings=settings,
            title=title,
            description=description,
            ticket=ticket,
            since=since,
            input_file=input_file,
            apply=apply,
            branch=branch,
            on_progress=view,
        )
    finish(result, repo, as_json)


@options.setting_flags("Tests", "Model", "Limits")
def resume(
    overrides: options.Overrides,
    session_id: options.SessionId = None,
    hint: Annotated[str, Option(help="What you know that the model did not.")] = "",
    repo: options.Repo = Path(),
    as_json: options.Json = False,
    apply: Apply = False,
    branch: Branch = "",
) -> None:
    """Go on with a session that was stopped or escalated."""
    from ...agent.loop.starting import settings_for
    from ...agent.session.store import SessionFolder, sessions_folder
    from ...graphs import api
    from ..fix_view import LiveRun

    folder = SessionFolder.find(sessions_folder(repo), session_id)
    session = folder.load()
    session.loop.repo = str(repo)
    settings = settings_for(session, **overrides)
    with LiveRun(events_seen=len(session.timeline)) as view:
        result = api.resume(
            repo, folder.id, hint=hint, settings=settings, apply=apply, branch=branch, on_progress=view
        )
    finish(result, repo, as_json)


def apply(
    session_id: options.SessionId = None,
    partial: Annotated[bool, Option("--partial", help="Take an unresolved session's best patch.")] = False,
    branch: Branch = "",
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Apply a session's patch to your files: all of it, or none."""
    from ...graphs import api
    from ..fix_view import delivery

    result = api.apply(repo, session_id, partial=partial, branch=branch)
    (err if as_json else out).print(*delivery(result), sep="\n")
    if as_json:
        print_json(result.model_dump(mode="json"))
    raise typer.Exit(1 if result.delivery_error else 0)


def finish(result: "FixResult", repo: Path, as_json: bool) -> NoReturn:
    from ..fix_view import summary

    (err if as_json else out).print(*summary(result, repo), sep="\n")
    if as_json:
        print_json(result.model_dump(mode="json"))
    raise typer.Exit(result.exit_status)
