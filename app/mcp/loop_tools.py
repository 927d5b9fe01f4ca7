"""The MCP tools that run tests: they report progress, and can be cancelled."""

from pathlib import Path
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import Field

from ...agent.host.settings import load_settings
from ...agent.loop.stored_settings import settings_for
from ...agent.session.store import SessionFolder, sessions_folder
from ...agent.session.view import masker_at, read_patch
from ...agent.triage.batch import Batch
from ...graphs import api
from ...graphs.locate import locate as locate_fault
from .calls import ToolCalls
from .server import SessionId

TESTS_NAMED = 20

Tests = Annotated[list[str] | None, Field(description="Test ids or files. Default: all that fail.")]
TestCmd = Annotated[str | None, Field(description="The suite. Default: found from the project's files.")]
Apply = Annotated[bool, Field(description="Apply a patch that passes to the project's files.")]
MaxCost = Annotated[float | None, Field(description="In US dollars.")]
Bisect = Annotated[bool, Field(description="Find the commit that broke the tests.")]
Limit = Annotated[int, Field(ge=1, description="The most to return.")]

_RUNS_CODE = ToolAnnotations(read_only_hint=False, open_world_hint=True)


def add_loop_tools(server: MCPServer, repo: Path, jobs: ToolCalls) -> None:
    @server.tool(annotations=_RUNS_CODE)
    async def locate(
        context: Context,
        tests: Tests = None,
        test_cmd: TestCmd = None,
        limit: Limit = 5,
        bisect: Bisect = False,
    ) -> dict[str, Any]:
        """Run the tests in a private copy and rank the functions that may make them fail, with their source.

        Calls no model and changes no file.
        """
        job = jobs.new(context)
        found = await job.run(
            lambda: locate_fault(
                repo,
                tests or (),
                settings=load_settings(repo, test_cmd=test_cmd),
                bisect=bisect,
                on_progress=job.say,
                cancel=job.cancel,
            )
        )
        del found.suspects[limit:]
        return found.model_dump(mode="json")

    @server.tool(annotations=_RUNS_CODE)
    async def triage(
        context: Context,
        junit: Annotated[list[str] | None, Field(description="JUnit XML to read instead of a run.")] = None,
        test_cmd: TestCmd = None,
        fix: Annotated[bool, Field(description="Also patch each group, with debugloop's model.")] = False,
        apply: Apply = False,
        max_cost: MaxCost = None,
        limit: Limit = 10,
        bisect: Bisect = False,
    ) -> dict[str, Any]:
        """Group failing tests by cause, most important first, each with its kind, suspects and command."""
        job = jobs.new(context)

        def work() -> dict[str, Any]:
            from ...graphs.triage import triage

            batch = triage(
                repo,
                junit or (),
                settings=load_settings(repo, test_cmd=test_cmd, max_cost=max_cost),
                fix=fix,
                bisect=bisect,
                apply=apply,
                on_progress=lambda batch: job.say(batch.step),
                cancel=job.cancel,
            )
            return _abridged(batch, limit)

        return await job.run(work)

    @server.tool(annotations=_RUNS_CODE)
    async def fix(
        context: Context,
        tests: Tests = None,
        test_cmd: TestCmd = None,
        description: Annotated[str, Field(description="What you know about the bug.")] = "",
        apply: Apply = False,
        max_iterations: int | None = None,
        max_cost: MaxCost = None,
        bug: Annotated[str | None, Field(description="A bug report's text, if no test fails yet.")] = None,
        bisect: Bisect = False,
    ) -> dict[str, Any]:
        """Find a small patch that makes failing tests pass, in a private copy, with debugloop's model.

        The tests pass only if the outcome is resolved or nothing_to_fix; escalated comes with a hand-over.
        """
        job = jobs.new(context)

        def work() -> dict[str, Any]:
            result = api.fix(
                repo,
                tests or (),
                settings=load_settings(
                    repo, test_cmd=test_cmd, max_iterations=max_iterations, max_cost=max_cost
                ),
                description=description,
                bug=bug,
                bisect=bisect,
                apply=apply,
                on_progress=job.follow,
                cancel=job.cancel,
            )
            return _with_patch(result)

        return await job.run(work)

    @server.tool(annotations=_RUNS_CODE)
    async def reproduce(
        context: Context,
        bug: Annotated[str, Field(description="The bug report's text.")],
        test_cmd: TestCmd = None,
        apply: Apply = False,
        max_cost: MaxCost = None,
    ) -> dict[str, Any]:
        """Write a test that fails as a bug report says, with debugloop's model. `resume` then fixes it."""
        job = jobs.new(context)

        def work() -> dict[str, Any]:
            settings = load_settings(repo, test_cmd=test_cmd, max_cost=max_cost)
            return _with_patch(
                api.reproduce(
                    repo, bug=bug, settings=settings, apply=apply, on_progress=job.follow, cancel=job.cancel
                )
            )

        return await job.run(work)

    @server.tool(annotations=_RUNS_CODE)
    async def resume(
        context: Context,
        session_id: SessionId,
        hint: Annotated[str, Field(description="What you know that the model did not.")] = "",
        apply: Apply = False,
        max_cost: MaxCost = None,
    ) -> dict[str, Any]:
        """Go on with a fix that was stopped or escalated. Of a resolved one, return or apply the patch."""
        job = jobs.new(context)

        def work() -> dict[str, Any]:
            session = SessionFolder.find(sessions_folder(repo), session_id).load()
            session.loop.repo = str(repo)
            result = api.resume(
                repo,
                session_id,
                hint=hint,
                settings=settings_for(session, max_cost=max_cost),
                apply=apply,
                on_progress=job.follow,
                cancel=job.cancel,
            )
            return _with_patch(result)

        return await job.run(work)


def _with_patch(result: api.FixResult) -> dict[str, Any]:
    """The caller may have no way to read our files."""
    masker = masker_at(result.session_file.parent)
    cause = masker.mask_all(result.session().root_cause)
    return masker.mask_all(result).model_dump(mode="json") | {
        "patch": read_patch(result.patch_file, masker) if result.patch_file else None,
        "root_cause": cause.explanation if cause else None,
    }


def _abridged(batch: Batch, limit: int) -> dict[str, Any]:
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
