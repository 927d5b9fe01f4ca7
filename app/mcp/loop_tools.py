"""The MCP tools that run tests: they report progress, and can be cancelled."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Self

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

from ...agent.host.settings import load_settings
from ...agent.loop.stored_settings import settings_for
from ...agent.session.session import Session
from ...agent.session.store import SessionFolder, sessions_folder
from ...agent.session.view import masker_at, read_patch
from ...agent.triage.batch import Batch
from ...graphs import api
from ...graphs.locate import locate as locate_fault
from .server import SessionId, refusals_explained

Answer = dict[str, Any]
AT_A_TIME = 8
HEARTBEAT_SECONDS = 10

TESTS_NAMED = 20

Tests = Annotated[list[str] | None, Field(description="Test ids or files. Default: all that fail.")]
TestCmd = Annotated[str | None, Field(description="The suite. Default: found from the project's files.")]
Apply = Annotated[bool, Field(description="Apply a patch that passes to the project's files.")]
MaxCost = Annotated[float | None, Field(description="In US dollars.")]
Bisect = Annotated[bool, Field(description="Find the commit that broke the tests.")]
UpdateSnapshots = Annotated[
    bool | None, Field(description="Rewrite other tests' snapshots that the patch changes.")
]
Flaky = Annotated[bool | None, Field(description="Fix flaky tests too. This takes many runs of them.")]
Limit = Annotated[int, Field(ge=1, description="The most to return.")]

_RUNS_CODE = ToolAnnotations(read_only_hint=False, open_world_hint=True)


class ToolCall:
    """Blocking work for one request: on its own thread, reporting progress, and stopped with the request."""

    def __init__(self, context: Context, pool: ThreadPoolExecutor) -> None:
        self.cancel = threading.Event()
        self._context, self._pool = context, pool
        self._loop = asyncio.get_running_loop()
        self._steps: asyncio.Queue[str | None] = asyncio.Queue()

    def say(self, step: str) -> None:
        """From any thread."""
        with suppress(RuntimeError):  # The client has gone, and the event loop with it.
            self._loop.call_soon_threadsafe(self._steps.put_nowait, step)

    def follow(self, session: Session) -> None:
        self.say(f"{session.dashboard.current_step} (session {session.loop.id})")

    async def run(self, work: Callable[[], Answer]) -> Answer:
        """If the request is cancelled, the work stops as at Ctrl-C: saved, with no process left."""
        future = self._loop.run_in_executor(self._pool, work)
        future.add_done_callback(lambda _: self._steps.put_nowait(None))
        try:
            await self._relay_steps()
        finally:
            self.cancel.set()
            future.cancel()
        with refusals_explained():
            return future.result()

    async def _relay_steps(self) -> None:
        """The last step is repeated during a long test run, since clients give up on a silent call."""
        numbers = count(1)
        step: str | None = "Starting"
        while step is not None:
            await self._context.report_progress(next(numbers), message=step)
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    step = await self._steps.get()


class ToolCalls:
    """Leaving it stops every call, and waits until each has saved its session and cleaned up."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(AT_A_TIME)
        self._cancels: list[threading.Event] = []

    def served(self, tool: Callable[..., Answer]) -> Callable[..., Awaitable[Answer]]:
        """The blocking tool as the SDK wants it: async, with the request's context in place of `call`."""

        async def serve(context: Context, **arguments: Any) -> Answer:
            call = ToolCall(context, self._pool)
            self._cancels = [call.cancel, *(cancel for cancel in self._cancels if not cancel.is_set())]
            return await call.run(lambda: tool(call, **arguments))

        # The SDK reads a tool's arguments from its signature.
        context, _ = inspect.signature(serve).parameters.values()
        _, *own = inspect.signature(tool).parameters.values()
        vars(serve)["__signature__"] = inspect.signature(serve).replace(parameters=[context, *own])
        serve.__name__, serve.__doc__ = tool.__name__, tool.__doc__
        return serve

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for cancel in self._cancels:
            cancel.set()
        self._pool.shutdown()


def add_loop_tools(server: MCPServer, repo: Path, calls: ToolCalls) -> None:
    def locate(
        call: ToolCall,
        tests: Tests = None,
        test_cmd: TestCmd = None,
        limit: Limit = 5,
        bisect: Bisect = False,
    ) -> Answer:
        """Run the tests in a private copy and rank the functions that may make them fail, with their source.

        Calls no model and changes no file.
        """
        settings = load_settings(repo, test_cmd=test_cmd)
        found = locate_fault(
            repo, tests or (), settings=settings, bisect=bisect, on_progress=call.say, cancel=call.cancel
        )
        del found.suspects[limit:]
        return found.model_dump(mode="json")

    def triage(
        call: ToolCall,
        junit: Annotated[list[str] | None, Field(description="JUnit XML to read instead of a run.")] = None,
        test_cmd: TestCmd = None,
        fix: Annotated[bool, Field(description="Also patch each group, with debugloop's model.")] = False,
        apply: Apply = False,
        max_cost: MaxCost = None,
        limit: Limit = 10,
        bisect: Bisect = False,
        update_snapshots: UpdateSnapshots = None,
        flaky: Flaky = None,
    ) -> Answer:
        """Group failing tests by cause, most important first, each with its kind, suspects and command."""
        from ...graphs.triage import triage

        batch = triage(
            repo,
            junit or (),
            settings=load_settings(
                repo, test_cmd=test_cmd, max_cost=max_cost, update_snapshots=update_snapshots, flaky=flaky
            ),
            fix=fix,
            bisect=bisect,
            apply=apply,
            on_progress=lambda batch: call.say(batch.step),
            cancel=call.cancel,
        )
        return _abridged(batch, limit)

    def fix(
        call: ToolCall,
        tests: Tests = None,
        test_cmd: TestCmd = None,
        description: Annotated[str, Field(description="What you know about the bug.")] = "",
        apply: Apply = False,
        max_iterations: int | None = None,
        max_cost: MaxCost = None,
        bug: Annotated[str | None, Field(description="A bug report's text, if no test fails yet.")] = None,
        bisect: Bisect = False,
        update_snapshots: UpdateSnapshots = None,
        flaky: Flaky = None,
    ) -> Answer:
        """Find a small patch that makes failing tests pass, in a private copy, with debugloop's model.

        The tests pass only if the outcome is resolved or nothing_to_fix; escalated comes with a hand-over.
        """
        result = api.fix(
            repo,
            tests or (),
            settings=load_settings(
                repo,
                test_cmd=test_cmd,
                max_iterations=max_iterations,
                max_cost=max_cost,
                update_snapshots=update_snapshots,
                flaky=flaky,
            ),
            description=description,
            bug=bug,
            bisect=bisect,
            apply=apply,
            on_progress=call.follow,
            cancel=call.cancel,
        )
        return _with_patch(result)

    def reproduce(
        call: ToolCall,
        bug: Annotated[str, Field(description="The bug report's text.")],
        test_cmd: TestCmd = None,
        apply: Apply = False,
        max_cost: MaxCost = None,
    ) -> Answer:
        """Write a test that fails as a bug report says, with debugloop's model. `resume` then fixes it."""
        settings = load_settings(repo, test_cmd=test_cmd, max_cost=max_cost)
        return _with_patch(
            api.reproduce(
                repo, bug=bug, settings=settings, apply=apply, on_progress=call.follow, cancel=call.cancel
            )
        )

    def resume(
        call: ToolCall,
        session_id: SessionId,
        hint: Annotated[str, Field(description="What you know that the model did not.")] = "",
        apply: Apply = False,
        max_cost: MaxCost = None,
        update_snapshots: UpdateSnapshots = None,
        flaky: Flaky = None,
    ) -> Answer:
        """Go on with a fix that was stopped or escalated. Of a resolved one, return or apply the patch."""
        session = SessionFolder.find(sessions_folder(repo), session_id).load()
        session.loop.repo = str(repo)
        result = api.resume(
            repo,
            session_id,
            hint=hint,
            settings=settings_for(session, max_cost=max_cost, update_snapshots=update_snapshots, flaky=flaky),
            apply=apply,
            on_progress=call.follow,
            cancel=call.cancel,
        )
        return _with_patch(result)

    for tool in (locate, triage, fix, reproduce, resume):
        server.add_tool(calls.served(tool), annotations=_RUNS_CODE)


def _with_patch(result: api.FixResult) -> Answer:
    """The caller may have no way to read our files."""
    masker = masker_at(result.session_file.parent)
    cause = masker.mask_all(result.session().root_cause)
    return masker.mask_all(result).model_dump(mode="json") | {
        "patch": read_patch(result.patch_file, masker) if result.patch_file else None,
        "root_cause": cause.explanation if cause else None,
    }


def _abridged(batch: Batch, limit: int) -> Answer:
    """A wall of red would fill the caller's context."""
    patch = Path(batch.patch_file) if batch.patch_file else None
    groups = [
        group.model_dump(mode="json", exclude={"failure": {"text", "frames"}})
        | {"tests": group.tests[:TESTS_NAMED], "test_count": len(group.tests)}
        for group in batch.groups[:limit]
    ]
    return batch.model_dump(mode="json", exclude={"groups"}) | {
        "groups": groups,
        "group_count": len(batch.groups),
        "remaining": batch.remaining[:TESTS_NAMED],
        "remaining_count": len(batch.remaining),
        "patch": read_patch(patch, masker_at(patch.parent)) if patch else None,
    }
