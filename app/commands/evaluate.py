"""`debugloop eval` compares variants on a suite of bugs, `improve` learns one, and `cases` makes a suite."""

import os
import shlex
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...agent.domain.text import counted, headline
from ...agent.errors import UsageError
from ...agent.host.files import write_atomically
from .. import options
from ..terminal import err, labelled, out, plain, print_json

if TYPE_CHECKING:
    from ...agent.evaluation.summary import Evaluation

SuiteName = Annotated[str, typer.Argument(metavar="SUITE", help="A TOML file, or `example`.")]
Repeats = Annotated[int, typer.Option(min=1, max=100, help="Attempts per case and variant.")]
WorkerSetup = Annotated[
    str, typer.Option(help="Builds the test environment on a worker, for cases that name no command.")
]
_NOT_FLAGS = ("test_cmd", "allow_edits", "prompts", "max_cost")


@options.setting_flags("Tests", "Model", "Limits", without=_NOT_FLAGS)
def eval_(
    overrides: options.Overrides,
    suite: SuiteName,
    variants: Annotated[
        list[str] | None,
        typer.Option(
            "--variant", help="default, compact or a folder; once for each. The first is the baseline."
        ),
    ] = None,
    repeats: Repeats = 1,
    cases: Annotated[list[str] | None, typer.Option("--case", help="Only the case with this id.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", help="Where results go. Give it again to continue.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option("--max-cost", min=0, help="US dollars for this whole run.")
    ] = None,
    fail_if_worse: Annotated[
        bool,
        typer.Option("--fail-if-worse", help="Exit 1 if a variant is significantly worse than the first."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Validate and estimate; run nothing.")] = False,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = "",
    worker_setup: WorkerSetup = "",
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Compare prompt variants, models or settings on a suite of bugs."""
    from ...agent.evaluation.folder import EvaluationFolder
    from ...agent.evaluation.plan import EvaluationOptions
    from ...agent.host.settings import load_settings
    from ..evaluation_view import Watcher, describe

    settings = load_settings(repo, **overrides)
    request = EvaluationOptions.checked(
        suite=suite,
        variants=variants or [],
        repeats=repeats,
        cases=cases or [],
        out=folder,
        max_cost=budget,
        jobs=jobs,
        scheduler=scheduler,
        worker_setup=worker_setup,
        repo=repo,
        settings=settings,
    )
    if dry_run:
        estimate = EvaluationFolder.of(request).estimate()
        if as_json:
            print_json(estimate.model_dump())
        else:
            out.print(describe(estimate))
        return

    from ...graphs.evaluate import run_evaluation

    with closing(Watcher()) as watcher:
        evaluation = run_evaluation(request, on_start=watcher.start, on_result=watcher.add)
    _report(evaluation, as_json)
    if fail_if_worse and (worse := evaluation.worse_than_baseline):
        err.print(plain(f"Significantly worse than {evaluation.variants[0].name}: {', '.join(worse)}", "red"))
    raise typer.Exit(evaluation.exit_status(fail_if_worse))


def _report(evaluation: "Evaluation", as_json: bool) -> None:
    from ..dashboard.evaluation_report import write_reports
    from ..evaluation_view import shortfall, show

    report = write_reports(evaluation)
    if as_json:
        print_json(evaluation.model_dump(mode="json"))
    else:
        show(evaluation)
        out.print(plain(f"Report: {report} (beside it: eval.json, results.csv, sessions)"))
    for warning in filter(None, [*evaluation.warnings, shortfall(evaluation)]):
        err.print(plain("warning: ", "yellow") + plain(warning))
    for step in evaluation.next_steps:
        err.print(labelled("Next, for what is missing or errored", step, "bold cyan"))


@options.setting_flags("Tests", "Model", "Limits", without=_NOT_FLAGS)
def improve(
    overrides: options.Overrides,
    suite: SuiteName,
    folder: Annotated[Path, typer.Option("--out", help="Where all of it goes. Give it again to continue.")],
    variant: Annotated[str, typer.Option(help="The one to improve: default, compact or a folder.")] = "",
    budget: Annotated[
        float | None, typer.Option("--max-cost", min=0, help="US dollars for all runs with this --out.")
    ] = None,
    candidates: Annotated[int, typer.Option(min=1, max=200, help="How many proposals to ask for.")] = 8,
    seed: Annotated[int, typer.Option(help="Decides which cases are held out.")] = 0,
    repeats: Repeats = 1,
    jobs: options.Jobs = 1,
    scheduler: options.Scheduler = "",
    worker_setup: WorkerSetup = "",
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Learn better prompts from failed sessions, and judge them on held-out cases."""
    from ...agent.host.settings import load_settings
    from ...graphs import improve as api
    from ..dashboard.evaluation_report import write_improvement
    from ..evaluation_view import show_improvement, show_result

    record = api.improve(
        suite,
        variant,
        out=folder,
        max_cost=budget,
        candidates=candidates,
        seed=seed,
        repeats=repeats,
        jobs=jobs,
        scheduler=scheduler,
        worker_setup=worker_setup,
        repo=repo,
        settings=load_settings(repo, **overrides),
        on_progress=lambda said: err.print(plain(said, "bold")),
        on_result=show_result,
    )
    report = write_improvement(record)
    if as_json:
        print_json(record.model_dump(mode="json"))
    else:
        show_improvement(record)
        out.print(plain(f"Report: {report}"))
    for warning in record.warnings:
        err.print(plain("warning: ", "yellow") + plain(warning))
    for step in record.next_steps:
        err.print(labelled("Next, to go on", step, "bold cyan"))
    raise typer.Exit(record.exit_status)


@options.setting_flags("Tests", without=("allow_edits",))
def cases(
    overrides: options.Overrides,
    repo: options.Repo = Path(),
    file: Annotated[
        Path | None, typer.Option("--out", dir_okay=False, help="Default: .debugloop/suites/history.toml.")
    ] = None,
    rev: Annotated[str, typer.Option(help="Search back from this commit.")] = "HEAD",
    max_commits: Annotated[int, typer.Option(min=1, max=100_000, help="Commits to look through.")] = 1000,
    max_lines: Annotated[int, typer.Option(min=1, help="Source lines that a fix may change.")] = 10,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="Stop at this many cases.")] = 100,
    force: Annotated[bool, typer.Option("--force", help="Replace the suite if it exists.")] = False,
    as_json: options.Json = False,
) -> None:
    """Make a suite for `eval` from commits that fixed a bug and tested the fix."""
    from ...agent.evaluation.history import UnfitCommitError, candidates, fixed_tests
    from ...agent.evaluation.suite import Case
    from ...agent.host.files import state_folder
    from ...agent.host.settings import load_settings

    if overrides.get("python") and not overrides.get("test_cmd"):
        overrides["test_cmd"] = f"{shlex.quote(overrides['python'])} -m pytest"
    settings = load_settings(repo, **overrides)
    commits = candidates(repo, rev, max_commits, max_lines)
    file = (file or state_folder(repo) / "suites" / "history.toml").resolve()
    if file.exists() and not force:
        raise UsageError(f"{file} exists: give another --out, or --force to replace it")
    err.print(f"Trying {counted(len(commits), 'commit')} with tests and at most {max_lines} source lines.")
    kept: list[Case] = []
    dropped = []
    text = ""
    for number, commit in enumerate(commits, 1):
        place = plain(f"[{number}/{len(commits)}] {commit.id[:10]} {headline(commit.subject, 60)}: ")
        try:
            tests = fixed_tests(repo, commit, settings)
        except UnfitCommitError as error:
            dropped.append({"commit": commit.id, "reason": str(error)})
            err.print(place + plain(f"dropped, {error}", "dim"))
            continue
        case = Case(
            id=commit.id[:10],
            repo=os.path.relpath(repo, file.parent),
            rev=commit.parent,
            tests_from=commit.id,
            test_cmd=settings.test_cmd,
            tests=tests,
        )
        kept.append(case)
        text += "\n" + case.as_toml(commit.subject)
        write_atomically(file, text.lstrip().encode())
        err.print(place + plain("kept", "green"))
        if len(kept) == limit:
            break
    if as_json:
        found = [case.model_dump(exclude_defaults=True) for case in kept]
        print_json({"suite": str(file) if kept else None, "cases": found, "dropped": dropped})
    elif kept:
        out.print(plain(f"{counted(len(kept), 'case')} in {file}"))
        out.print(plain(f"Next: debugloop eval {shlex.quote(str(file))} --variant default --variant compact"))
    if not kept:
        err.print("No commit makes a case. Try a higher --max-lines or --max-commits, or another --test-cmd.")
        raise typer.Exit(1)
