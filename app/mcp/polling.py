"""Answering before a client gives up: with a call's result if it is there, and else with its id to poll."""

import asyncio
import inspect
import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from ...agent.errors import UsageError
from ...agent.session.store import SessionFolder
from .answers import of_stored_session
from .calls import CHECK_SECONDS, Answer, Call, Calls, Ending
from .server import READS, WRITES, refusals_explained

HEARTBEAT_SECONDS = 10

CallId = Annotated[str, Field(description="That of an answer whose outcome was running, or of any session.")]
Wait = Annotated[
    float, Field(ge=0, description="Seconds to wait for the result. Keep it below your limit on a call.")
]

_RUNS_CODE = ToolAnnotations(read_only_hint=False, open_world_hint=True)
_GOES_ON = "The work goes on. Call `poll` with this session_id until the outcome is another, or `cancel` it."


def add_long_tool(server: MCPServer, calls: Calls, tool: Callable[..., Answer], usual_wait: float) -> None:
    """`tool` blocks, and takes its `Call` first. A request that is cancelled leaves it running."""

    async def serve(context: Context, *, wait: Wait = usual_wait, **arguments: Any) -> Answer:
        with refusals_explained():
            call = calls.start(partial(tool, **arguments), (tool, arguments), arguments.get("session_id"))
        try:
            return await _answer(call, context, wait, heard=0)
        except asyncio.CancelledError:
            call.is_lost = True
            raise

    # The SDK reads a tool's arguments from its signature.
    context, wait, _ = inspect.signature(serve).parameters.values()
    _, *own = inspect.signature(tool).parameters.values()
    vars(serve)["__signature__"] = inspect.signature(serve).replace(parameters=[context, *own, wait])
    description = f"{inspect.getdoc(tool)}\n\nIf the outcome is running, `poll` gives the result."
    server.add_tool(serve, tool.__name__, description=description, annotations=_RUNS_CODE)


def add_polling_tools(server: MCPServer, calls: Calls, usual_wait: float) -> None:
    @server.tool(annotations=READS)
    async def poll(context: Context, session_id: CallId, wait: Wait = usual_wait) -> Answer:
        """Wait for a call that is running. Gives its result, or else the outcome running and its step."""
        if call := calls.running(session_id):
            return await _answer(call, context, wait, heard=len(call.steps) - 1)
        with refusals_explained():
            folder, deadline = calls.session_of(session_id), time.monotonic() + wait
            while (is_held := folder.is_held()) and time.monotonic() < deadline:
                await asyncio.sleep(CHECK_SECONDS)
            return await asyncio.to_thread(_stored, calls, folder, is_held)

    @server.tool(annotations=WRITES)
    async def cancel(context: Context, session_id: CallId, wait: Wait = usual_wait) -> Answer:
        """Stop a call and its tests, and answer as `poll` does. `resume` goes on with a stopped fix."""
        with refusals_explained():
            if call := calls.running(session_id):
                call.cancel.set()
            elif calls.session_of(session_id).is_held():
                raise UsageError(f"session {session_id} is run by a triage or another process: stop that")
        answer: Answer = await poll(context, session_id, wait)
        return answer


async def _answer(call: Call, context: Context, wait: float, heard: int) -> Answer:
    """The last step is repeated during a long test run, since some clients give up on a silent call."""
    deadline, last_said, said = time.monotonic() + wait, time.monotonic(), 0
    while True:
        is_done, news = call.ending.done(), call.steps[heard:]
        heard += len(news)
        for step in news or call.steps[-1:] * (time.monotonic() - last_said > HEARTBEAT_SECONDS):
            said, last_said = said + 1, time.monotonic()
            await context.report_progress(said, message=f"{step} (session {call.id})")
        if is_done:
            return _result(call.ending.result())
        if time.monotonic() >= deadline:
            return _running(call.id, call.steps[-1], time.monotonic() - call.began)
        await asyncio.sleep(CHECK_SECONDS)


def _stored(calls: Calls, folder: SessionFolder, is_held: bool) -> Answer:
    """Of a call that has ended, or of a session that another process runs or ran."""
    if not is_held and (ending := calls.ending_of(folder.id)):
        return _result(ending)
    session = SessionFolder.find(folder.path.parent, folder.id).load()
    if is_held:
        return _running(folder.id, session.dashboard.current_step, session.usage.seconds)
    return of_stored_session(session, folder, calls.repo)


def _running(call_id: str, step: str, seconds: float) -> Answer:
    progress = {"step": step, "seconds": round(seconds, 1)}
    return {"session_id": call_id, "outcome": "running", "reason": _GOES_ON, **progress}


def _result(ending: Ending) -> Answer:
    if ending.error:
        raise ToolError(ending.error)
    return ending.answer
