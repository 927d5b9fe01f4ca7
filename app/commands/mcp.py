"""`debugloop mcp`: serve sessions and the loop to other coding agents."""

from contextlib import chdir
from pathlib import Path
from threading import Thread

import typer

from .. import options
from ..extras import require_extra


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(repo: options.Repo = Path()) -> None:
    """Run an MCP server on stdin and stdout, with tools for sessions, locate, triage and fix."""
    require_extra("mcp", "mcp")
    from ..mcp.calls import ToolCalls
    from ..mcp.loop_tools import add_loop_tools
    from ..mcp.server import session_server

    server = session_server(repo)
    # Clients start servers anywhere, and name files from the project's folder.
    with chdir(repo), ToolCalls() as jobs:
        add_loop_tools(server, repo, jobs)
        # On the main thread the SDK would answer a signal only after the next line of stdin.
        serving = Thread(target=server.run, daemon=True)
        serving.start()
        serving.join()
