"""`debugloop triage`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...agent.errors import UsageError
from .. import options
from ..terminal import err, out, print_json
from .fix import Apply, Branch, PullRequest, Signoff

_FIXING = "Fixing"


@options.setting_flags("Tests", "Scope", "Model", "Limits")
def triage(
    overrides: options.Overrides,
    more_reports: Annotated[
        list[str] | None, Argument(metavar="[REPORT]...", help="Further reports, as after --junit.")
    ] = None,
    reports: Annotated[
        list[str] | None,
        Option(
            "--junit",
            metavar="REPORT",
            help="JUnit XML, TRX or NUnit: a file, a folder or a glob. Default: run the suite.",
        ),
    ] = None,
    repo: options.Repo = Path(),
    as_json: options.Json = False,
    markdown: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write a summary for a CI job; - is stdout.")
    ] = None,
    baseline: Annotated[
        str, Option(metavar="TRIAGE", help="Compare with an earlier triage: its id, its JSON, or last.")
    ] = "",
    against: Annotated[
        str, Option(metavar="REF", help="Mark the groups that also fail on the merge base of REF and HEAD.")
    ] = "",
    explain: Annotated[
        bool, Option("--explain", help="Ask the model for a diagnosis of each group.")
    ] = False,
    bisect: options.Bisect = False,
    since: Annotated[str, Option(metavar="REF", help="A commit that was good, for --bisect and --fix.")] = "",
    fix: Annotated[
        bool, Option("--fix", help="Fix each group; resumes a stopped batch.", rich_help_panel=_FIXING)
    ] = False,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = "",
    worker_setup: Annotated[
        str, Option(metavar="CMD", help="Builds the test environment on a worker.", rich_help_panel=_FIXING)
    ] = "",
    apply: Apply = False,
    branch: Branch = "",
    pr: PullRequest = False,
    signoff: Signoff = False,
) -> None:
    """Group failing tests by cause and, with --fix, patch each group within one --max-cost."""
    from ...agent.host.settings import load_settings
    from ...agent.triage.markdown import job_summary
    from ...graphs import triage as api
    from ..triage_view import LiveBatch, summary

    to_stdout = markdown == Path("-")
    if to_stdout and as_json:
        raise UsageError("--json and --markdown - both want stdout: give --markdown a file")
    if markdown and not markdown.parent.is_dir():
        raise UsageError(f"cannot write {markdown}: its folder does not exist")
    with LiveBatch() as view:
        batch = api.triage(
            repo,
            [*(reports or ()), *(more_reports or ())],
            settings=load_settings(repo, **overrides),
            run_suite=bool(overrides.get("test_cmd")),
            explain=explain,
            bisect=bisect,
            since=since,
            baseline=baseline,
            against=against,
            fix=fix,
            jobs=jobs,
            scheduler=scheduler,
            worker_setup=worker_setup,
            apply=apply,
            branch=branch,
            pr=pr,
            signoff=signoff,
            on_progress=view,
        )
    (err if as_json or to_stdout else out).print(*summary(batch), sep="\n")
    if as_json:
        print_json(batch.model_dump(mode="json"))
    if to_stdout:
        typer.echo(job_summary(batch).encode(), nl=False)
    elif markdown:
        markdown.write_text(job_summary(batch), encoding="utf-8")
    raise typer.Exit(batch.exit_status)
