"""`debugloop dashboard` and `mcp`, which serve sessions to a browser and to other coding agents."""

import secrets
from contextlib import ExitStack, chdir
from importlib.util import find_spec
from pathlib import Path
from tempfile import NamedTemporaryFile
from threading import Thread
from typing import IO, Annotated

import typer

from ...agent.errors import UsageError
from ...agent.host.files import state_folder
from .. import options
from ..terminal import err

USUAL_PORT = 7343
USUAL_WAIT = 3
"""No client tells its limit on a call, so this suits the least patient."""


def dashboard(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help=f"Default: {USUAL_PORT}, or any that is free.")
    ] = None,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the page in a browser.")] = False,
    repo: options.Repo = Path(),
) -> None:
    """Serve a local page that lists sessions, triage batches and evaluations, and follows runs live."""
    _require_extra("dashboard", "starlette", "uvicorn")
    from ..dashboard.server import LOOPBACK, listen, web_server

    try:
        listener = listen(USUAL_PORT if port is None else port)
    except UsageError:
        if port is not None:
            raise
        listener = listen(0)
    with listener, ExitStack() as stack:
        token = secrets.token_urlsafe(32)
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
        print(url, flush=True)
        err.print("The dashboard is at that address, which lets in anyone who has it. Ctrl-C stops it.")
        if open_browser:
            # Every user can read a browser's arguments, so it is given a private file that leads there.
            page = stack.enter_context(_private_page(repo))
            page.write(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">'.encode())
            typer.launch(page.name)
        web_server(repo, token).run([listener])


def _private_page(repo: Path) -> IO[bytes]:
    """In the project if it can be written: a browser from Snap or Flatpak has a /tmp of its own."""
    try:
        return NamedTemporaryFile(buffering=0, suffix=".html", dir=state_folder(repo.resolve()))
    except OSError:
        return NamedTemporaryFile(buffering=0, suffix=".html")


def mcp(
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="After this, a call answers with an id to poll.")
    ] = USUAL_WAIT,
    repo: options.Repo = Path(),
) -> None:
    """Run an MCP server on stdin and stdout, with tools for sessions, locate, triage and fix."""
    _require_extra("mcp", "mcp")
    from ..mcp.calls import Calls
    from ..mcp.loop_tools import add_loop_tools
    from ..mcp.server import session_server

    server = session_server(repo)
    # Clients start servers anywhere, and name files from the project's folder.
    with chdir(repo), Calls(repo) as calls:
        add_loop_tools(server, calls, wait)
        # On the main thread the SDK would answer a signal only after the next line of stdin.
        serving = Thread(target=server.run, daemon=True)
        serving.start()
        serving.join()


def _require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(
            f"this command needs {' and '.join(missing)}: in debugloop's checkout, "
            f'run `pip install ".[{extra}]"`'
        )
