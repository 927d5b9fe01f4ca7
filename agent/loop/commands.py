"""The commands that a model asks for. Each round of them gets its own copy, which is then thrown away."""

from collections.abc import Sequence
from typing import Literal

from ..domain.suspects import Finding, Lookup
from ..domain.text import clip, headline
from ..edits.reply import COMMAND_LIMIT
from ..host.phrases import say
from ..host.refusal import EditRefusedError
from ..project import Project
from ..session.run import Command
from ..session.session import Session
from ..workspace.copy import Written
from .journal import Journal
from .toolkit import Toolkit

SECONDS = 120
OUTPUT_LIMIT = 4_000
FAILURE_LIMIT = 1_100


def experiments(session: Session, tools: Toolkit, requests: Sequence[Lookup]) -> list[Finding]:
    """`LOOKUP run`. What the model may not see is not there, so no encoding gets it past the masker."""
    if any(len(request.target) > COMMAND_LIMIT or "\0" in request.target for request in requests):
        refusal = say("lookup_length", target_limit=f"{COMMAND_LIMIT:,}")
        return [Finding(request=Lookup(kind="run", target=""), text=refusal)]
    if not requests or not tools.project.sandbox.can_go_offline:
        return [Finding(request=request, text=say("no_commands")) for request in requests]
    with tools.project.disposable(is_blind=True) as spare:
        done = [_execute(session, tools, spare, "lookup", request.target) for request in requests]
    return [
        Finding(request=Lookup(kind="run", target=headline(each.command)), text=_account(each, OUTPUT_LIMIT))
        for each in done
    ]


def written_by(session: Session, tools: Toolkit, commands: Sequence[str], edits: Written) -> Written:
    """`RUN`. It sees what the tests see, so the model is shown its output only if it fails."""
    with tools.project.disposable(edits) as spare:
        for command in commands:
            if (done := _execute(session, tools, spare, "run", command)).status != 0:
                raise EditRefusedError(
                    "run_failed", command=headline(done.command), account=_account(done, FAILURE_LIMIT)
                )
        written = spare.workspace.written()
        for path, data in written.items():
            if tools.masker.gains_secret(spare.workspace.content(path), data):
                raise EditRefusedError("run_writes_secret", path=path)
    return written


def _execute(
    session: Session, tools: Toolkit, spare: Project, kind: Literal["lookup", "run"], command: str
) -> Command:
    done = spare.runner.execute(command, seconds=min(SECONDS, tools.settings.test_timeout))
    record = Command(
        iteration=session.loop.progress.iteration,
        kind=kind,
        command=tools.masker.mask(command),
        status=done.status,
        seconds=round(done.seconds, 3),
        output=clip(done.output.rstrip(), OUTPUT_LIMIT),
    )
    session.loop.commands.append(record)
    ending = "was cut" if done.status is None else f"ended with status {done.status}"
    Journal(session).record(f"The model's command {ending}: {headline(record.command, 200)}", "evidence")
    return record


def _account(done: Command, limit: int) -> str:
    if done.status is None:
        ending = say("command_cut", seconds=f"{done.seconds:.0f}")
    else:
        ending = say("command_status", status=done.status) * bool(done.status or not done.output)
    return "\n".join(filter(None, [clip(done.output, limit), ending]))
