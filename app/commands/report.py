"""`debugloop report`: one session as a file to share."""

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
        Literal["html", "markdown"] | None,
        typer.Option("--format", help="Default: html, unless FILE ends in .md or output is to a terminal."),
    ] = None,
    repo: options.Repo = Path(),
) -> None:
    """Write a session as one self-contained HTML page, or as Markdown for a pull request."""
    from ...agent.session.store import SessionFolder, sessions_folder
    from ..dashboard.pages import session_page
    from ..markdown_report import markdown_report

    folder = SessionFolder.find(sessions_folder(repo), session_id)
    suits_markdown = out.suffix.lower() in (".md", ".markdown") if out else sys.stdout.isatty()
    as_markdown = form == "markdown" if form else suits_markdown
    data = (markdown_report(folder) if as_markdown else session_page(folder, live=False)).encode()
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(data)
        err.print(plain(f"Wrote {out}"))
    else:
        typer.echo(data, nl=False)
