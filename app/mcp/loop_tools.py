"""The MCP tools that run tests. Each imports its work when called, so that the server starts soon."""

from typing import Annotated

from mcp.server import MCPServer
from pydantic import Field

from ...agent.host.settings import load_settings
from ...agent.session.store import SessionFolder, sessions_folder
from .answers import abridged, with_patch
from .calls import Answer, Call, Calls
from .polling import add_long_tool, add_polling_tools
from .server import SessionId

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


def add_loop_tools(server: MCPServer, calls: Calls, wait: float) -> None:
    repo = calls.repo

    def locate(
        call: Call,
        tests: Tests = None,
        test_cmd: TestCmd = None,
        limit: Limit = 5,
        bisect: Bisect = False,
    ) -> Answer:
        """Run the tests in a private copy and rank the functions that may make them fail, with their source.

        Calls no model and changes no file.
        """
        from ...graphs.locate import locate

        settings = load_settings(repo, test_cmd=test_cmd)
        found = locate(
            repo, tests or (), settings=settings, bisect=bisect, on_progress=call.say, cancel=call.cancel
        )
        del found.suspects[limit:]
        return found.model_dump(mode="json") | {"outcome": "failing" if found.tests else "nothing_to_fix"}

    def triage(
        call: Call,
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
        return abridged(batch, limit)

    def fix(
        call: Call,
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
        from ...graphs import api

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
            session_id=call.id,
            bisect=bisect,
            apply=apply,
            on_progress=call.follow,
            cancel=call.cancel,
        )
        return with_patch(result)

    def reproduce(
        call: Call,
        bug: Annotated[str, Field(description="The bug report's text.")],
        test_cmd: TestCmd = None,
        apply: Apply = False,
        max_cost: MaxCost = None,
    ) -> Answer:
        """Write a test that fails as a bug report says, with debugloop's model. `resume` then fixes it."""
        from ...graphs import api

        settings = load_settings(repo, test_cmd=test_cmd, max_cost=max_cost)
        return with_patch(
            api.reproduce(
                repo,
                bug=bug,
                settings=settings,
                session_id=call.id,
                apply=apply,
                on_progress=call.follow,
                cancel=call.cancel,
            )
        )

    def resume(
        call: Call,
        session_id: SessionId,
        hint: Annotated[str, Field(description="What you know that the model did not.")] = "",
        apply: Apply = False,
        max_cost: MaxCost = None,
        update_snapshots: UpdateSnapshots = None,
        flaky: Flaky = None,
    ) -> Answer:
        """Go on with a fix that was stopped or escalated. Of a resolved one, return or apply the patch."""
        from ...agent.loop.stored_settings import settings_for
        from ...graphs import api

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
        return with_patch(result)

    for tool in (locate, triage, fix, reproduce, resume):
        add_long_tool(server, calls, tool, wait)
    add_polling_tools(server, calls, wait)
