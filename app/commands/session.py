"""`debugloop session`: create, list, show, update and prune sessions."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...agent.domain.text import counted, headline, listed
from .. import options
from ..terminal import COLOURS, err, out, plain, print_json

AlwaysJson = Annotated[bool, typer.Option("--json", help="It is JSON with or without this.")]


def list_(
    to_apply: Annotated[
        bool, typer.Option("--to-apply", help="Only those whose patch waits to be applied.")
    ] = False,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """List the sessions, the latest first."""
    from ...graphs.sessions import list_sessions

    sessions = [each for each in list_sessions(repo) if each.to_apply or not to_apply]
    if as_json:
        print_json({"sessions": [session.model_dump(mode="json") for session in sessions]})
    elif not sessions:
        err.print("No patch waits." if to_apply else "No sessions yet. Start one with `debugloop fix`.")
    else:
        id_width = max(len(session.id) for session in sessions)
        state_width = max(len(session.label) for session in sessions)
        lines = (
            plain(f"{session.id:{id_width}}  ")
            + plain(f"{session.label.lower():{state_width}}  ", COLOURS[session.tone])
            + plain(f"{session.updated_at.astimezone():%Y-%m-%d %H:%M}  ", "dim")
            + plain(headline(session.error or session.title, 400))
            for session in sessions
        )
        out.print(plain("\n").join(lines))


def create(
    session_id: Annotated[str, typer.Argument(metavar="ID")],
    data: Annotated[str, typer.Argument(metavar="[JSON]", help="First values, as for update.")] = "{}",
    repo: options.Repo = Path(),
    _as_json: AlwaysJson = False,
) -> None:
    """Start a session that you or another agent keep, and print it."""
    from ...graphs.sessions import create_session, read_session

    print_json(read_session(create_session(session_id, _values(data), repo=repo), repo=repo))


def _values(argument: str) -> Any:
    from ...agent.host.files import parse_json, read_text
    from ...agent.session.updates import SIZE_LIMIT

    if argument != "-" and not argument.startswith("@"):
        return parse_json(argument, "the argument")
    file = Path("/dev/stdin" if argument == "-" else argument[1:])
    return parse_json(read_text(file, SIZE_LIMIT), file)


def show(
    session_id: options.SessionId = None,
    path: Annotated[
        str, typer.Argument(metavar="[PATH]", help="Such as dashboard.progress or $schema. Default: all.")
    ] = "",
    repo: options.Repo = Path(),
    _as_json: AlwaysJson = False,
) -> None:
    """Print a session, or the value at a path in it, as JSON."""
    from ...graphs.sessions import read_session

    print_json(read_session(session_id, path, repo=repo))


def update(
    session_id: Annotated[str, typer.Argument(metavar="ID")],
    updates: Annotated[
        str,
        typer.Argument(metavar="JSON", help='Such as {"dashboard.progress": 25}; @FILE; or - for stdin.'),
    ],
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Set paths in a session to new values: all of them or none."""
    from ...graphs.sessions import update_session

    update_session(session_id, values := _values(updates), repo=repo)
    if as_json:
        print_json({"session_id": session_id, "updated": list(values)})
    else:
        err.print(f"Updated {counted(len(values), 'path')} in session {session_id}.")


def prune(
    days: Annotated[float, typer.Option("--older-than", metavar="DAYS", help="Since last written.")] = 30,
    keep: Annotated[int, typer.Option(help="Spare this many of the newest sessions.")] = 0,
    undelivered: Annotated[
        bool, typer.Option("--undelivered", help="Also remove those whose patch was never delivered.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Remove old sessions, and workspaces that killed runs left behind."""
    from ...graphs import sessions

    pruned = sessions.prune(repo, days=days, keep=keep, undelivered=undelivered, dry_run=dry_run)
    workspaces = [str(path) for path in pruned.workspaces]
    if as_json:
        print_json(
            {"sessions": pruned.sessions, "workspaces": workspaces, "kept": pruned.kept, "dry_run": dry_run}
        )
        return
    for name in pruned.sessions + workspaces:
        out.print(plain(name))
    totals = f"{counted(len(pruned.sessions), 'session')} and {counted(len(workspaces), 'workspace')}"
    err.print(f"{'Would remove' if dry_run else 'Removed'} {totals}.")
    if pruned.kept:
        kept = f"{counted(len(pruned.kept), 'old session')} whose patch was never delivered"
        err.print(plain(f"Kept {kept}: {listed(pruned.kept)}. Add --undelivered to remove such sessions."))


def schema() -> None:
    """Print the JSON Schema of a session."""
    from ...agent.session.session import session_schema

    print_json(session_schema())
