"""The MCP server, and its tools for keeping an investigation in a session."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from ...agent.errors import DebugloopError
from ...agent.session.schema import now
from ...agent.session.store import SessionFolder, sessions_folder
from ...graphs import sessions

WorkflowId = Annotated[str, Field(description="Such as bug-investigation.", max_length=128)]
SessionId = Annotated[str, Field(description="Letters, digits, '.', '_' and '-'; a ticket id will do.")]

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
WRITES = ToolAnnotations(read_only_hint=False, open_world_hint=False)


@contextmanager
def refusals_explained() -> Iterator[None]:
    """The SDK hides the message of any error but its own."""
    try:
        yield
    except (DebugloopError, OSError) as error:
        raise ToolError(str(error)) from error


def session_server(repo: Path) -> MCPServer:
    server = MCPServer("debugloop", version=version("debugloop"), log_level="WARNING")

    @server.tool(annotations=WRITES)
    def workrail_create_session(
        workflowId: WorkflowId, sessionId: SessionId, initialData: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        """Start a bug-investigation session that people can watch with `debugloop dashboard`.

        initialData is a first group of updates. An id that is taken is refused.
        """
        with refusals_explained():
            sessions.create_session(sessionId, initialData, repo=repo, workflow_id=workflowId)
        file = SessionFolder.named(sessions_folder(repo), sessionId).file
        return {"sessionId": sessionId, "workflowId": workflowId, "path": str(file), "createdAt": now()}

    @server.tool(annotations=READS, structured_output=False)
    def workrail_read_session(workflowId: WorkflowId, sessionId: SessionId, path: str | None = None) -> str:
        """Read the JSON value at a path such as timeline, hypotheses[0] or phases.phase-1; null if unset.

        With no path, the whole session. The path $schema gives the JSON Schema of a session.
        """
        with refusals_explained():
            return json.dumps(sessions.read_session(sessionId, path or "", repo=repo))

    @server.tool(annotations=WRITES)
    def workrail_update_session(
        workflowId: WorkflowId, sessionId: SessionId, updates: dict[str, Any]
    ) -> dict[str, Any]:
        """Set paths to values, all or none: {"dashboard.progress": 25, "hypotheses[0].status": "confirmed"}.

        Objects merge and arrays are replaced. The index just past the end of an array appends.
        The timeline can only grow.
        """
        with refusals_explained():
            sessions.update_session(sessionId, updates, repo=repo)
        return {"updatedAt": now()}

    @server.tool(annotations=READS)
    def list_sessions(limit: Annotated[int, Field(ge=1)] = 20) -> dict[str, Any]:
        """List this project's sessions, the latest first."""
        with refusals_explained():
            found = sessions.list_sessions(repo)
        return {"total": len(found), "sessions": [each.model_dump(mode="json") for each in found[:limit]]}

    return server
