"""`debugloop locate`: the ranked suspects, with reasons and source."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...agent.domain.text import counted, headline
from .. import options
from ..terminal import err, out, plain, print_json

if TYPE_CHECKING:
    from ...graphs.locate import LocatedSuspect

SOURCE_CHARACTERS = 900


@options.setting_flags("Tests", without=("allow_edits",))
def locate(
    overrides: options.Overrides,
    tests: options.TestIds = None,
    repo: options.Repo = Path(),
    since: Annotated[str, typer.Option(help="Count the changes since this revision as recent.")] = "",
    bisect: options.Bisect = False,
    top: Annotated[int, typer.Option(min=1, max=15, help="Suspects to print; --json holds them all.")] = 5,
    as_json: options.Json = False,
) -> None:
    """Rank the code that may make the tests fail. Needs no model and no key."""
    from ...agent.host.settings import load_settings
    from ...graphs.locate import locate

    settings = load_settings(repo, **overrides)
    result = locate(
        repo,
        tests or (),
        settings=settings,
        since=since,
        bisect=bisect,
        on_progress=lambda step: err.print(plain(step, "dim")),
    )
    if as_json:
        print_json(result.model_dump(mode="json"))
        return
    if result.tests:
        more = f" and {counted(len(result.tests) - 1, 'other test')}" if result.tests[1:] else ""
        out.print(plain("Failing: ", "bold red") + plain(headline(result.tests[0], 160) + more))
    for entry in result.variables[:1]:
        out.print(plain(f"Locals in {entry.function}: {', '.join(entry.values)}"))
    out.print(plain(result.summary))
    for place, suspect in enumerate(result.suspects[:top], 1):
        _print_suspect(place, suspect)


def _print_suspect(place: int, suspect: "LocatedSuspect") -> None:
    from ...agent.evidence.excerpt import cut

    where = f"  {suspect.file}:{suspect.start_line}-{suspect.end_line}"
    out.print(plain(f"\n{place}. {suspect.function}", "bold") + plain(where, "cyan"))
    for note in (*suspect.reasons, *suspect.calls):
        out.print(plain(f"   - {note}"))
    lines = [""] * (suspect.start_line - 1) + suspect.source.split("\n")
    not_run = suspect.lines_not_run
    for part in cut(lines, suspect.lines, SOURCE_CHARACTERS, suspect.key_lines, not_run):
        if part.code is None:
            out.print(plain("       ...", "dim"))
            continue
        for number, line in enumerate(part.code.split("\n"), part.first):
            mark, style = (">", "yellow") if number in suspect.key_lines else (" ", "")
            mark, style = ("-", "dim") if number in not_run else (mark, style)
            out.print(plain(f"   {mark} {number:>5}  {line}".rstrip(), style))
