"""`debugloop dashboard`: watch sessions in a browser."""

from pathlib import Path
from typing import Annotated

import typer

from ...agent.domain.errors import UsageError
from .. import options
from ..extras import require_extra
from ..terminal import err

USUAL_PORT = 7343


def register(app: typer.Typer) -> None:
    app.command()(dashboard)


def dashboard(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Default: {USUAL_PORT}, or any that is free.")
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    repo: options.Repo = Path(),
) -> None:
    """Serve a local page that lists sessions, triage batches and evaluations, and follows runs live."""
    require_extra("dashboard", "starlette", "uvicorn")
    from ..dashboard.server import LOOPBACK, listen, web_server

    try:
        listener = listen(USUAL_PORT if port is None else port)
    except UsageError:
        if port is not None:
            raise
        listener = listen(0)
    with listener:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(url, flush=True)
        err.print("The dashboard is at that address. Ctrl-C stops it.")
        if open_browser:
            typer.launch(url)
        web_server(repo).run([listener])
