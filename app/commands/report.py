"""`debugloop report`: one session or triage as a file to share."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ...agent.domain.lines import join_lines
from ...agent.domain.text import headline, printable
from .. import options
from ..terminal import err, plain

if TYPE_CHECKING:
    from ...agent.domain.suspects import Suspect
    from ...agent.session.session import Session
    from ...agent.triage.batch import Batch

MOST_ANNOTATIONS = 10
"""GitHub shows no more of one kind for a step."""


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
    from ...agent.triage.history import load_with_status
    from ...agent.triage.markdown import job_summary
    from ..dashboard.overview import triage_page
    from ..dashboard.pages import session_page

    if triage := folder_of(repo, name):
        batch = masker_at(triage).mask_all(load_with_status(triage)[0])
        if form == "github":
            return join_lines([*_triage_annotations(batch, prefix_of(repo))])
        return job_summary(batch) if form == "markdown" else triage_page(triage, live=False)
    folder = SessionFolder.find(sessions_folder(repo), name)
    if form == "html":
        return session_page(folder, live=False)
    view = SessionView.load(folder)
    if form == "github":
        return join_lines([*_session_annotations(view.session, prefix_of(repo))])
    return markdown_report(view)


def _session_annotations(session: "Session", prefix: str) -> Iterator[str]:
    """`prefix` leads from the repository's top to the project."""
    suspects = session.run.located.evidence.suspects if session.run else []
    if cause := session.root_cause:
        line = (cause.line_numbers or "1").partition("-")[0]
        yield _annotation(prefix + cause.file, line, "Cause", cause.explanation)
    else:
        for suspect in suspects[:3]:
            yield _on_suspect(suspect, prefix, "; ".join([session.bug_summary.title, *suspect.reasons]))


def _triage_annotations(batch: "Batch", prefix: str) -> Iterator[str]:
    for group in [group for group in batch.groups if group.suspects][:MOST_ANNOTATIONS]:
        yield _on_suspect(group.suspects[0], prefix, f"{group.title} ({group.tests[0]}) {group.diagnosis}")


def _on_suspect(suspect: "Suspect", prefix: str, text: str) -> str:
    return _annotation(prefix + suspect.file, str(suspect.start_line), f"Suspect: {suspect.function}", text)


def _annotation(file: str, line: str, title: str, text: str) -> str:
    def escaped(value: str, special: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in special else each for each in printable(value))

    facts = {"file": file, "line": line, "title": headline(title)}
    named = ",".join(f"{name}={escaped(value, '%:,' + chr(10))}" for name, value in facts.items())
    return f"::error {named}::{escaped(text[:2000].strip(), '%' + chr(10))}"
