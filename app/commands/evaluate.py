"""`debugloop eval`: compare variants on a suite of bugs."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...agent.host.files import PRIVATE, write_atomically
from .. import options
from ..terminal import err, labelled, out, plain, print_json

if TYPE_CHECKING:
    from ...agent.evaluation.summary import Evaluation


def register(app: typer.Typer) -> None:
    app.command("eval")(compare_variants)


@options.setting_flags("Tests", "Model", "Limits", without=("test_cmd", "allow_edits", "prompts", "max_cost"))
def compare_variants(
    overrides: options.Overrides,
    suite: Annotated[str, typer.Argument(metavar="SUITE", help="A TOML file, or `example`.")],
    variants: Annotated[
        list[str] | None,
        typer.Option(
            "--variant", help="default, compact or a folder; once for each. The first is the baseline."
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="Attempts per case and variant.")] = 1,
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
    scheduler: options.Scheduler = None,
    worker_setup: Annotated[
        str, typer.Option(help="Builds the test environment on a worker, for cases that name no command.")
    ] = "",
    repo: options.Repo = Path(),
    as_json: options.Json = False,
) -> None:
    """Compare prompt variants, models or settings on a suite of bugs."""
    from ...agent.evaluation.folder import EvaluationFolder
    from ...agent.evaluation.plan import EvaluationOptions
    from ...agent.host.settings import load_settings
    from ..evaluation import table

    settings = load_settings(repo, **overrides)
    request = EvaluationOptions.checked(
        suite=suite,
        variants=variants or [],
        repeats=repeats,
        cases=cases or [],
        out=folder,
        max_cost=budget,
        jobs=jobs,
        scheduler=scheduler or "",
        worker_setup=worker_setup,
        repo=repo,
        settings=settings,
    )
    if dry_run:
        estimate = EvaluationFolder.of(request).estimate()
        if as_json:
            print_json(estimate.model_dump())
        else:
            out.print(table.describe(estimate))
        return

    from ...graphs.evaluate import run_evaluation

    with closing(table.Watcher()) as watcher:
        evaluation = run_evaluation(request, on_start=watcher.start, on_result=watcher.add)
    _report(evaluation, as_json)
    if fail_if_worse and (worse := evaluation.worse_than_baseline):
        err.print(plain(f"Significantly worse than {evaluation.variants[0].name}: {', '.join(worse)}", "red"))
    raise typer.Exit(evaluation.exit_status(fail_if_worse))


def _report(evaluation: "Evaluation", as_json: bool) -> None:
    from ...agent.session.store import SessionFolder
    from ..dashboard.pages import session_page
    from ..evaluation import figures, page, spreadsheet, table

    report = evaluation.out / "report.html"
    write_atomically(report, page.as_html(evaluation).encode(), PRIVATE)
    for name in filter(None, (result.session for result in evaluation.results)):
        folder = SessionFolder.named(evaluation.out / "sessions", name)
        shown = folder.path / "report.html"
        if folder.file.exists() and not (
            shown.exists() and shown.stat().st_mtime > folder.file.stat().st_mtime
        ):
            write_atomically(shown, session_page(folder, live=False).encode())
    # Without the byte-order mark, Excel misreads every accent.
    write_atomically(
        evaluation.out / "results.csv", spreadsheet.as_csv(evaluation).encode("utf-8-sig"), PRIVATE
    )
    if as_json:
        print_json(evaluation.model_dump(mode="json"))
    else:
        table.show(evaluation)
        out.print(plain(f"Report: {report} (beside it: eval.json, results.csv, sessions)"))
    for warning in filter(None, [*evaluation.warnings, figures.shortfall(evaluation)]):
        err.print(plain("warning: ", "yellow") + plain(warning))
    for step in evaluation.next_steps:
        err.print(labelled("Next, for what is missing or errored", step, "bold cyan"))
