"""`debugloop cases`: a suite from the project's own history."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from ...agent.domain.text import counted, headline
from ...agent.errors import UsageError
from ...agent.host.files import write_atomically
from .. import options
from ..terminal import err, out, plain, print_json


def register(app: typer.Typer) -> None:
    app.command()(cases)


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
    from ...agent.evaluation.history import UnfitCommitError, candidates, mended_tests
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
            tests = mended_tests(repo, commit, settings)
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
