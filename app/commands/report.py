"""`debugloop report`: one session or triage as a file to share."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from .. import options
from ..terminal import err, plain


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    session_id: options.SessionId = None,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, metavar="FILE", help="Default: standard output.")
    ] = None,
    form: Annotated[
        Literal["html", "markdown", "github"] | None,
        typer.Option("--format", help="Default: html, unless FILE ends in .md or output is to a terminal."),
    ] = None,
    repo: options.Repo = Path(),
) -> None:
    """Write a session or a triage as one HTML page, as Markdown, or as GitHub annotations."""
    suits_markdown = out.suffix.lower() in (".md", ".markdown") if out else sys.stdout.isatty()
    data = _written(repo, session_id, form or ("markdown" if suits_markdown else "html")).encode()
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(data)
        err.print(plain(f"Wrote {out}"))
    else:
        typer.echo(data, nl=False)


def _written(repo: Path, name: str | None, form: str) -> str:
    from ...agent.host.git import prefix_of
    from ...agent.session.markdown import markdown_report
    from ...agent.session.store import SessionFolder, sessions_folder
    from ...agent.session.view import SessionView, masker_at
    from ...agent.triage.batch import folder_of
    from ...agent.triage.history import current
    from ...agent.triage.markdown import job_summary
    from .. import annotations
    from ..dashboard.overview import triage_page
    from ..dashboard.pages import session_page

    if triage := folder_of(repo, name):
        batch = masker_at(triage).mask_all(current(triage)[0])
        if form == "github":
            return "".join(f"{line}\n" for line in annotations.of_triage(batch, prefix_of(repo)))
        return job_summary(batch) if form == "markdown" else triage_page(triage, live=False)
    folder = SessionFolder.find(sessions_folder(repo), name)
    if form == "html":
        return session_page(folder, live=False)
    view = SessionView.load(folder)
    if form == "github":
        return "".join(f"{line}\n" for line in annotations.of_session(view.session, prefix_of(repo)))
    return markdown_report(view)
