"""`debugloop mcp`: serve sessions and the loop to other coding agents."""

from contextlib import chdir
from pathlib import Path

import typer

from .. import options
from ..extras import require_extra


def register(app: typer.Typer) -> None:
    app.command()(mcp)


def mcp(repo: options.Repo = Path()) -> None:
    """Run an MCP server on stdin and stdout, with tools for sessions, locate, triage and fix."""
    require_extra("mcp", "mcp")
    from ..mcp_loop_tools import add_loop_tools
    from ..mcp_server import session_server

    server = session_server(repo)
    add_loop_tools(server, repo)
    with chdir(repo):  # Clients start servers anywhere, and name files from the project's folder.
        server.run()
