"""`debugloop fix`, `reproduce`, `resume`, `apply` and `demo`."""

import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from ...agent.host.files import MEGABYTE
from .. import options
from ..terminal import err, out, plain, print_json

if TYPE_CHECKING:
    from ...agent.loop.result import FixResult

_DELIVERY, _CONTEXT = "Delivery", "Context"
Apply = Annotated[bool, Option("--apply", help="Apply the patch to your files.", rich_help_panel=_DELIVERY)]
Branch = Annotated[
    str,
    Option("--branch", metavar="NAME", help="Commit the patch to a new branch.", rich_help_panel=_DELIVERY),
]


PullRequest = Annotated[
    bool,
    Option(
        "--pr", help="Push the patch and open a pull request, with gh or glab.", rich_help_panel=_DELIVERY
    ),
]
Signoff = Annotated[
    bool, Option("--signoff", help="Add your Signed-off-by to the commit.", rich_help_panel=_DELIVERY)
]
_BUG = Option("--bug", metavar="FILE", help="A bug report to write the test from; - is standard input.")
Ticket = Annotated[
    str,
    Option(
        help="An issue's number or URL, which the commit closes, or a tracker's key.",
        rich_help_panel=_CONTEXT,
    ),
]
Title = Annotated[str, Option(help="A short name for the bug.", rich_help_panel=_CONTEXT)]


@options.setting_flags("Tests", "Scope", "Model", "Limits")
def fix(
    overrides: options.Overrides,
    tests: options.TestIds = None,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
    apply: Apply = False,
    branch: Branch = "",
    pr: PullRequest = False,
    signoff: Signoff = False,
    bug: Annotated[str | None, _BUG] = None,
    ticket: Ticket = "",
    title: Title = "",
    description: Annotated[
        str, Option(help="What you know; the model reads it.", rich_help_panel=_CONTEXT)
    ] = "",
    since: Annotated[
        str, Option(metavar="REF", help="Suspect what changed since this commit.", rich_help_panel=_CONTEXT)
    ] = "",
    bisect: options.Bisect = False,
    junit: Annotated[
        list[str] | None,
        Option(
            metavar="REPORT",
            help="A fresh JUnit report, in place of the first run.",
            rich_help_panel=_CONTEXT,
        ),
    ] = None,
    input_file: Annotated[
        Path | None, Option("--input", help="JSON or YAML from earlier stages.", rich_help_panel=_CONTEXT)
    ] = None,
) -> None:
    """Make failing tests pass with a small patch, working in a private copy."""
    from ...graphs import api
    from ..fix_view import LiveRun

    settings = api.load_settings(repo, **overrides)
    with LiveRun() as view:
        result = api.fix(
            repo,
            tests or (),
            bug=None if bug is None else _report(bug),
            settings=settings,
            title=title,
            description=description,
            ticket=ticket,
            since=since,
            bisect=bisect,
            junit=junit or (),
            input_file=input_file,
            apply=apply,
            branch=branch,
            pr=pr,
            signoff=signoff,
            on_progress=view,
        )
    finish(result, as_json)


@options.setting_flags("Tests", "Model", "Limits", without=("allow_edits",))
def reproduce(
    overrides: options.Overrides,
    bug: Annotated[str, _BUG],
    repo: options.Repo = Path(),
    as_json: options.Json = False,
    apply: Apply = False,
    branch: Branch = "",
    pr: PullRequest = False,
    signoff: Signoff = False,
    ticket: Ticket = "",
    title: Title = "",
) -> None:
    """Write a test that fails as a bug report says, and stop there."""
    from ...graphs import api
    from ..fix_view import LiveRun

    settings = api.load_settings(repo, **overrides)
    with LiveRun() as view:
        result = api.reproduce(
            repo,
            bug=_report(bug),
            settings=settings,
            title=title,
            ticket=ticket,
            apply=apply,
            branch=branch,
            pr=pr,
            signoff=signoff,
            on_progress=view,
        )
    finish(result, as_json)


def _report(name: str) -> str | Path:
    return sys.stdin.buffer.read(MEGABYTE).decode(errors="replace") if name == "-" else Path(name)


@options.setting_flags("Tests", "Scope", "Model", "Limits")
def resume(
    overrides: options.Overrides,
    session_id: options.SessionId = None,
    hint: Annotated[str, Option(help="What you know that the model did not.")] = "",
    repo: options.Repo = Path(),
    as_json: options.Json = False,
    apply: Apply = False,
    branch: Branch = "",
    pr: PullRequest = False,
    signoff: Signoff = False,
) -> None:
    """Go on with a session that was stopped or escalated."""
    from ...agent.loop.stored_settings import settings_for
    from ...agent.session.store import SessionFolder, sessions_folder
    from ...graphs import api
    from ..fix_view import LiveRun

    folder = SessionFolder.find(sessions_folder(repo), session_id)
    session = folder.load()
    session.loop.repo = str(repo)
    settings = settings_for(session, **overrides)
    with LiveRun(events_seen=len(session.timeline)) as view:
        result = api.resume(
            repo,
            folder.id,
            hint=hint,
            settings=settings,
            max_iterations=overrides.get("max_iterations"),
            apply=apply,
            branch=branch,
            pr=pr,
            signoff=signoff,
            on_progress=view,
        )
    finish(result, as_json)


def apply(
    session_id: options.SessionId = None,
    partial: Annotated[bool, Option("--partial", help="Take an unresolved session's best patch.")] = False,
    branch: Branch = "",
    pr: PullRequest = False,
    signoff: Signoff = False,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Apply the patch of a session or a triage to your files: all of it, or none."""
    from ...agent.triage.batch import Batch, folder_of
    from ...graphs import api
    from ..fix_view import delivery, warnings

    result: FixResult | Batch
    session_id = session_id or (None if partial else _latest(repo))
    if session_id and folder_of(repo, session_id):
        from ...graphs.triage import apply_triage

        result = apply_triage(repo, session_id, branch=branch, pr=pr, signoff=signoff)
    else:
        result = api.apply(repo, session_id, partial=partial, branch=branch, pr=pr, signoff=signoff)
    (err if as_json else out).print(*warnings(result), *delivery(result), sep="\n")
    if as_json:
        print_json(result.model_dump(mode="json"))
    raise typer.Exit(1 if result.delivery_error else 0)


def _latest(repo: Path) -> str:
    """The session that was written last, or its triage if that has since combined its patch with others."""
    from ...agent.session.store import SessionFolder, sessions_folder
    from ...agent.triage.batch import folder_of

    session = SessionFolder.find(sessions_folder(repo))
    triage = folder_of(repo, session.id.rpartition("-")[0])
    if triage and (triage / "fix.patch").exists():
        is_later = (triage / "triage.json").stat().st_mtime_ns >= session.file.stat().st_mtime_ns
        return triage.name if is_later else session.id
    return session.id


def finish(result: "FixResult", as_json: bool) -> NoReturn:
    from ..fix_view import summary

    (err if as_json else out).print(*summary(result), sep="\n")
    if as_json:
        print_json(result.model_dump(mode="json"))
    raise typer.Exit(result.exit_status)


@options.setting_flags("Model", without=("consult_model",))
def demo(
    overrides: options.Overrides,
    as_json: options.Json = False,
) -> None:
    """Run the real loop on a copy of a small example project that has a bug."""
    from ...agent.host.files import shipped
    from ...graphs import api
    from ..fix_view import LiveRun

    project = Path(tempfile.mkdtemp(prefix="debugloop-demo-")).resolve() / "reviews"
    source = shipped("examples") / "reviews"
    shutil.copytree(source, project, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    # The example runs on our own interpreter, whose pytest plugins would only slow it down.
    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest"
    settings = api.load_settings(project, test_cmd=command, test_timeout=30, **overrides)
    err.print(plain(f"The example project is in {project}"))
    with LiveRun() as view:
        result = api.fix(project, settings=settings, on_progress=view)
    finish(result, as_json)
